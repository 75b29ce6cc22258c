import java.io.File;
import org.apache.activemq.broker.BrokerService;

/** ActiveMQ Classic with KahaDB, which syncs its journal before each confirmation. Arguments: PORT DIRECTORY. */
public final class ActiveMQPeer {
    private ActiveMQPeer() {}

    public static void main(String[] args) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setUseJmx(false);
        broker.setDataDirectoryFile(new File(args[1]));
        broker.getSystemUsage().getMemoryUsage().setPercentOfJvmHeap(70); // as its distribution does
        broker.addConnector("tcp://127.0.0.1:" + args[0]);
        broker.start();
        broker.waitUntilStopped();
    }
}

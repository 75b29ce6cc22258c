import java.io.File;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.ActiveMQServers;

/** Artemis, which syncs its journal before each confirmation. Arguments: PORT DIRECTORY. */
public final class ArtemisPeer {
    /** Its installer sets this to the disk's sync time. The library's default suits a spinning disk. */
    private static final int BATCH_NANOS = 100_000;

    private ArtemisPeer() {}

    public static void main(String[] args) throws Exception {
        Configuration config = new ConfigurationImpl()
            .setSecurityEnabled(false)
            .setJMXManagementEnabled(false)
            .setJournalBufferTimeout_AIO(BATCH_NANOS)
            .setJournalBufferTimeout_NIO(BATCH_NANOS)
            .setJournalPoolFiles(10)
            .setMaxDiskUsage(-1)
            .addAcceptorConfiguration("all", "tcp://127.0.0.1:" + args[0]
                + "?tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576;supportAdvisory=false");
        config.setBrokerInstance(new File(args[1]));
        ActiveMQServers.newActiveMQServer(config).start();
        Thread.currentThread().join();
    }
}

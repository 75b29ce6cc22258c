import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.io.File;
import java.util.List;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.advisory.AdvisorySupport;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.network.NetworkConnector;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/**
 * Runs real ActiveMQ brokers beside Skein. The arguments are a data directory; a Skein with a duplex connector, and the URL
 * that it dials; a Skein with no connector, and a URL for the ActiveMQ that it replaces.
 */
public final class Networks {
    private Networks() {}

    public static void main(String[] args) {
        File data = new File(args[0]);
        Checks.run(
            new Checks.Scenario("Skein dials ActiveMQ", () -> dialledBySkein(data, args[1], args[2])),
            new Checks.Scenario("the migration of docs/migrating.md", () -> migrate(data, args[3], args[4])));
    }

    private static BrokerService activeMQ(File data, String name, String url) throws Exception {
        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setDirectory(new File(data, name));
        store.setJournalMaxFileLength(1 << 20);
        BrokerService broker = new BrokerService();
        broker.setBrokerName(name);
        broker.setDataDirectoryFile(data);
        broker.setPersistenceAdapter(store);
        broker.setUseJmx(false);
        broker.setUseShutdownHook(false);
        broker.getSystemUsage().getMemoryUsage().setLimit(64 << 20);
        broker.getSystemUsage().getStoreUsage().setLimit(64 << 20);
        broker.getSystemUsage().getTempUsage().setLimit(64 << 20);
        broker.addConnector(url);
        return broker;
    }

    private static void stop(BrokerService broker) throws Exception {
        Checks.closeAll();
        broker.stop();
        broker.waitUntilStopped();
    }

    private static void dialledBySkein(File data, String skein, String activemq) throws Exception {
        BrokerService broker = activeMQ(data, "dialled", activemq);
        broker.start();
        crosses("OUT", skein, activemq);
        crosses("IN", activemq, skein);
        stop(broker);
    }

    /** Takes a queue, a topic and a reply across a bridge. */
    private static void crosses(String prefix, String from, String to) throws Exception {
        Session sender = Checks.session(from);
        Session receiver = Checks.session(to);
        Queue queue = new ActiveMQQueue(prefix + ".WORK");
        Checks.send(sender, queue, Checks.numbers(0, 20));
        MessageConsumer worker = receiver.createConsumer(queue);
        Checks.expect(worker, Checks.numbers(0, 20));

        Topic topic = new ActiveMQTopic(prefix + ".NEWS");
        MessageConsumer subscriber = receiver.createConsumer(topic);
        Checks.eventually(topic + " crosses", () -> {
            Checks.send(sender, topic, List.of("probe"));
            return subscriber.receive(50) != null;
        });
        Checks.send(sender, topic, Checks.numbers(0, 20));
        while (((TextMessage) Checks.next(subscriber)).getText().equals("probe")) continue;
        Checks.expect(subscriber, Checks.numbers(1, 20));

        Message request = sender.createMessage();
        request.setJMSReplyTo(sender.createTemporaryQueue());
        MessageConsumer replies = sender.createConsumer(request.getJMSReplyTo());
        sender.createProducer(queue).send(request);
        Destination replyTo = Checks.next(worker).getJMSReplyTo();
        ActiveMQConnection server = ((ActiveMQSession) receiver).getConnection();
        Checks.eventually("the temporary queue is advised", () -> !server.isDeleted((ActiveMQDestination) replyTo));
        awaitDemand(receiver, replyTo);
        Checks.send(receiver, replyTo, List.of("pong"));
        Checks.expect(replies, List.of("pong"));
    }

    private static void awaitDemand(Session at, Destination destination) throws Exception {
        try (MessageConsumer watcher = at.createConsumer(AdvisorySupport.getConsumerAdvisoryTopic(destination))) {
            while (!(((ActiveMQMessage) Checks.next(watcher)).getDataStructure() instanceof ConsumerInfo)) continue;
        }
    }

    private static void migrate(File data, String skein, String activemq) throws Exception {
        ActiveMQQueue orders = new ActiveMQQueue("ORDERS");
        ActiveMQQueue archive = new ActiveMQQueue("ARCHIVE");

        // Before: two backlogs in KahaDB, one of them deeper than a bridge's prefetch.
        BrokerService old = activeMQ(data, "old", activemq);
        old.start();
        Session batch = Checks.connect(activemq).createSession(true, Session.SESSION_TRANSACTED);
        Checks.send(batch, orders, Checks.numbers(0, 1_100));
        Checks.send(batch, archive, Checks.numbers(0, 100));
        batch.commit();
        stop(old);

        // Join the brokers.
        old = activeMQ(data, "old", activemq);
        NetworkConnector join = old.addNetworkConnector("static:(" + skein + ")");
        join.setName("join");
        join.setDuplex(true);
        old.start();
        crosses("FORWARD", activemq, skein);
        crosses("BACK", skein, activemq);

        // Move the consumers. The producers still send to ActiveMQ.
        MessageConsumer moved = Checks.session(skein).createConsumer(orders);
        Checks.send(Checks.session(activemq), orders, Checks.numbers(1_100, 1_110));
        Checks.expect(moved, Checks.numbers(0, 1_110));

        // Move the producers.
        Checks.send(Checks.session(skein), orders, Checks.numbers(1_110, 1_120));
        Checks.expect(moved, Checks.numbers(1_110, 1_120));
        awaitEmpty(old, orders);
        stop(old);

        // Drain what has no consumer.
        old = activeMQ(data, "old", activemq);
        NetworkConnector drain = old.addNetworkConnector("static:(" + skein + ")");
        drain.setName("drain");
        drain.setStaticBridge(true);
        drain.addStaticallyIncludedDestination(new ActiveMQQueue(">"));
        old.start();
        awaitEmpty(old, archive);
        stop(old);

        Checks.holds(skein, archive, Checks.numbers(0, 100));
        Checks.holds(skein, orders, List.of());
    }

    private static void awaitEmpty(BrokerService broker, ActiveMQQueue queue) throws Exception {
        Checks.eventually(queue + " is drained", () -> broker.getDestination(queue).getMessageStore().getMessageCount() == 0);
    }
}

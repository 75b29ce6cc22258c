import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.io.IOException;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Random;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.advisory.AdvisorySupport;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.RemoveInfo;
import org.apache.activemq.command.XATransactionId;
import org.apache.activemq.transport.failover.FailoverTransport;

/** Drives the broker at args[0] with the unmodified activemq-client. */
public final class Client {
    private static String url;

    private Client() {}

    public static void main(String[] args) {
        url = args[0];
        Checks.run(
            new Checks.Scenario("every version and encoding", Client::formats),
            new Checks.Scenario("every body type, plain and compressed", Client::bodies),
            new Checks.Scenario("only what was seen is redelivered", Client::redelivery),
            new Checks.Scenario("local transactions and dead letters", Client::transactions),
            new Checks.Scenario("XA recovery", Client::xa),
            new Checks.Scenario("browsing and pulling", Client::browseAndPull),
            new Checks.Scenario("durable subscriptions", Client::durable),
            new Checks.Scenario("request and reply", Client::reply),
            new Checks.Scenario("producer windows", Client::window),
            new Checks.Scenario("advisories", Client::advisories),
            new Checks.Scenario("a failover client that reconnects", Client::failover),
            new Checks.Scenario("exception classes", Client::exceptions));
    }

    /** Each format reads what the previous one wrote. */
    private static void formats() throws Exception {
        Queue queue = new ActiveMQQueue("FORMATS.é世");
        Session sender = Checks.session(url);
        for (int version = 9; version <= 12; version++) {
            for (int options = 0; options < 4; options++) {
                Message sent = sender.createTextMessage("héllo");
                sent.setJMSCorrelationID("correlation");
                sent.setJMSType("type");
                sent.setJMSReplyTo(new ActiveMQTopic("REPLIES"));
                sent.setLongProperty("big", Long.MIN_VALUE);
                sent.setStringProperty("JMSXGroupID", "group" + version + options);
                sender.createProducer(queue).send(sent, DeliveryMode.PERSISTENT, 7, 3_600_000);

                Session receiver = Checks.session(url + "?wireFormat.version=" + version
                    + "&wireFormat.tightEncodingEnabled=" + (options % 2 == 0) + "&wireFormat.cacheEnabled=" + (options < 2));
                MessageConsumer consumer = receiver.createConsumer(queue);
                TextMessage got = (TextMessage) Checks.next(consumer);
                Checks.equal(headers(sent), headers(got));
                Checks.equal("héllo", got.getText());
                consumer.close();
                receiver.createProducer(queue).close(); // a round trip, so the consumer has gone
                sender = receiver;
            }
        }
        Checks.holds(url, queue, List.of());
    }

    private static List<Object> headers(Message m) throws JMSException {
        return List.of(m.getJMSMessageID(), m.getJMSDestination(), m.getJMSCorrelationID(), m.getJMSType(), m.getJMSReplyTo(),
            m.getJMSPriority(), m.getJMSTimestamp(), m.getJMSExpiration(), m.getJMSDeliveryMode(), m.getJMSRedelivered(),
            m.getLongProperty("big"), m.getStringProperty("JMSXGroupID"));
    }

    private static void bodies() throws Exception {
        byte[] large = new byte[1 << 20];
        new Random(1).nextBytes(large);
        for (boolean compress : new boolean[] {false, true}) {
            Session session = Checks.session(url + "?jms.trustAllPackages=true&jms.useCompression=" + compress);
            Queue queue = session.createQueue("BODIES." + compress);
            BytesMessage bytes = session.createBytesMessage();
            bytes.writeBytes(large);
            MapMessage map = session.createMapMessage();
            map.setDouble("half", 0.5);
            StreamMessage stream = session.createStreamMessage();
            stream.writeChar('x');
            MessageProducer producer = session.createProducer(queue);
            for (Message each : List.of(bytes, map, stream, session.createObjectMessage("object"), session.createTextMessage(null))) {
                producer.send(each);
            }

            MessageConsumer consumer = session.createConsumer(queue);
            byte[] got = new byte[large.length];
            ((BytesMessage) Checks.next(consumer)).readBytes(got);
            Checks.equal(large, got);
            Checks.equal(0.5, ((MapMessage) Checks.next(consumer)).getDouble("half"));
            Checks.equal('x', ((StreamMessage) Checks.next(consumer)).readChar());
            Checks.equal("object", ((ObjectMessage) Checks.next(consumer)).getObject());
            Checks.equal(null, ((TextMessage) Checks.next(consumer)).getText());
        }
    }

    private static void redelivery() throws Exception {
        Queue queue = new ActiveMQQueue("REDELIVERY");
        Checks.send(Checks.session(url), queue, Checks.numbers(0, 3));
        Connection first = Checks.connect(url);
        MessageConsumer consumer = first.createSession(false, Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
        Checks.next(consumer).acknowledge();
        Checks.next(consumer);
        first.close();

        consumer = Checks.session(url).createConsumer(queue);
        Checks.equal(2, Checks.next(consumer).getIntProperty("JMSXDeliveryCount"));
        Checks.equal(1, Checks.next(consumer).getIntProperty("JMSXDeliveryCount"));
    }

    private static void transactions() throws Exception {
        Queue in = new ActiveMQQueue("TX.IN");
        Queue out = new ActiveMQQueue("TX.OUT");
        Checks.send(Checks.session(url), in, List.of("poison", "good"));
        Connection worker = Checks.connect(url + "?jms.redeliveryPolicy.maximumRedeliveries=1&jms.redeliveryPolicy.initialRedeliveryDelay=0");
        Session session = worker.createSession(true, Session.SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(in);
        for (int attempt = 0; attempt < 2; attempt++) {
            Checks.expect(consumer, List.of("poison"));
            Checks.send(session, out, List.of("undone"));
            session.rollback();
        }
        Checks.expect(consumer, List.of("good"));
        Checks.send(session, out, List.of("done"));
        session.commit();
        worker.close();

        Checks.holds(url, in, List.of());
        Checks.holds(url, out, List.of("done"));
        Checks.holds(url, new ActiveMQQueue("ActiveMQ.DLQ"), List.of("poison"));
    }

    private static void xa() throws Exception {
        Queue queue = new ActiveMQQueue("XA");
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(-7);
        xid.setGlobalTransactionId(new byte[] {0, -1, 2});
        xid.setBranchQualifier(new byte[0]);
        ActiveMQXAConnectionFactory factory = new ActiveMQXAConnectionFactory(url);
        try (XAConnection connection = factory.createXAConnection()) {
            XASession session = connection.createXASession();
            XAResource resource = session.getXAResource();
            Checks.equal(0, resource.recover(XAResource.TMSTARTRSCAN).length);
            resource.start(xid, XAResource.TMNOFLAGS);
            Checks.send(session, queue, List.of("prepared"));
            resource.end(xid, XAResource.TMSUCCESS);
            Checks.equal(XAResource.XA_OK, resource.prepare(xid));
        }
        Checks.holds(url, queue, List.of());
        try (XAConnection connection = factory.createXAConnection()) {
            XAResource resource = connection.createXASession().getXAResource();
            Checks.equal(new Xid[] {xid}, resource.recover(XAResource.TMSTARTRSCAN));
            resource.commit(xid, false);
            Checks.equal(XAException.XAER_NOTA, Checks.fails(XAException.class, () -> resource.commit(xid, false)).errorCode);
        }
        Checks.holds(url, queue, List.of("prepared"));
    }

    private static void browseAndPull() throws Exception {
        Queue queue = new ActiveMQQueue("PULL");
        Session browsing = Checks.session(url + "?jms.prefetchPolicy.all=4");
        Checks.send(browsing, queue, Checks.numbers(0, 10));
        Checks.equal(10, Collections.list((Enumeration<?>) browsing.createBrowser(queue).getEnumeration()).size());

        MessageConsumer pulling = Checks.session(url + "?jms.prefetchPolicy.all=0").createConsumer(queue);
        Checks.expect(pulling, Checks.numbers(0, 10));
        Checks.equal(null, pulling.receiveNoWait());
        Checks.equal(null, pulling.receive(10));
        Checks.holds(url, queue, List.of()); // a pull that has ended claims nothing
    }

    private static void durable() throws Exception {
        Topic topic = new ActiveMQTopic("DURABLE");
        Session session = Checks.session(url + "?jms.clientID=durable");
        session.createDurableSubscriber(topic, "s").close();
        Checks.send(Checks.session(url), topic, Checks.numbers(0, 5));
        MessageConsumer back = session.createDurableSubscriber(topic, "s");
        Checks.expect(back, Checks.numbers(0, 5));
        back.close();
        session.unsubscribe("s");
        Checks.fails(InvalidDestinationException.class, () -> session.unsubscribe("s"));
    }

    private static void reply() throws Exception {
        Queue requests = new ActiveMQQueue("REQUESTS");
        Session client = Checks.session(url);
        Message request = client.createTextMessage("ping");
        request.setJMSReplyTo(client.createTemporaryQueue());
        client.createProducer(requests).send(request);

        Session server = Checks.session(url);
        Checks.send(server, Checks.next(server.createConsumer(requests)).getJMSReplyTo(), List.of("pong"));
        Checks.expect(client.createConsumer(request.getJMSReplyTo()), List.of("pong"));
    }

    private static void window() throws Exception {
        Queue queue = new ActiveMQQueue("WINDOW");
        Checks.send(Checks.session(url + "?jms.useAsyncSend=true&jms.producerWindowSize=8000"), queue, Checks.numbers(0, 100));
        Checks.holds(url, queue, Checks.numbers(0, 100));
    }

    private static void advisories() throws Exception {
        Session session = Checks.session(url);
        Queue queue = session.createQueue("WATCHED");
        MessageConsumer watched = session.createConsumer(queue, "colour = 'red'");
        MessageConsumer watcher = session.createConsumer(AdvisorySupport.getConsumerAdvisoryTopic(queue));
        ConsumerInfo started = (ConsumerInfo) ((ActiveMQMessage) Checks.next(watcher)).getDataStructure();
        Checks.equal("colour = 'red'", started.getSelector());
        watched.close();
        RemoveInfo stopped = (RemoveInfo) ((ActiveMQMessage) Checks.next(watcher)).getDataStructure();
        Checks.equal(started.getConsumerId(), stopped.getObjectId());
    }

    private static void failover() throws Exception {
        Topic topic = new ActiveMQTopic("FAILOVER");
        Connection connection = Checks.connect("failover:(" + url + ")?jms.clientID=failover");
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageConsumer subscriber = session.createDurableSubscriber(topic, "s");
        for (int round = 0; round < 3; round++) {
            List<String> texts = Checks.numbers(10 * round, 10 * round + 10);
            Checks.send(session, topic, texts);
            Checks.expect(subscriber, texts);
            ((ActiveMQConnection) connection).getTransport().narrow(FailoverTransport.class).handleTransportFailure(new IOException("cut"));
        }
    }

    private static void exceptions() throws Exception {
        Checks.connect(url + "?jms.clientID=taken");
        Checks.fails(InvalidClientIDException.class, () -> Checks.factory(url).createConnection().setClientID("taken"));

        Connection owner = Checks.connect(url);
        Queue temporary = owner.createSession(false, Session.AUTO_ACKNOWLEDGE).createTemporaryQueue();
        owner.close();
        Session unaware = Checks.session(url + "?jms.watchTopicAdvisories=false");
        Checks.fails(JMSException.class, () -> unaware.createProducer(null).send(temporary, unaware.createMessage()));
    }
}

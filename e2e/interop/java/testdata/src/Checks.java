import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.apache.activemq.ActiveMQConnectionFactory;

/** What the programs share. Nothing waits for silence: absence is shown by a marker that arrives first. */
final class Checks {
    /** Generous, because only a failing scenario spends it. */
    static final long PATIENCE_MS = 90_000;

    private static final List<Connection> opened = new ArrayList<>();

    interface Action {
        void run() throws Exception;
    }

    record Scenario(String name, Action action) {}

    private Checks() {}

    /** Runs the scenarios in order and ends the process, with status 1 at the first failure. */
    static void run(Scenario... scenarios) {
        for (Scenario scenario : scenarios) {
            try {
                scenario.action().run();
                closeAll();
            } catch (Exception | AssertionError failure) {
                System.out.println("FAILED " + scenario.name());
                failure.printStackTrace(System.out);
                Runtime.getRuntime().halt(1);
            }
            System.out.println("ok " + scenario.name());
        }
        System.out.println("all passed");
        Runtime.getRuntime().halt(0);
    }

    static void closeAll() throws JMSException {
        for (Connection connection : opened) connection.close();
        opened.clear();
    }

    /** Waits for a close to be confirmed for as long as a starved machine may need. */
    static ActiveMQConnectionFactory factory(String url) {
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(url);
        factory.setCloseTimeout((int) PATIENCE_MS);
        return factory;
    }

    /** Returns a started connection that is closed when the scenario ends. */
    static Connection connect(String url) throws JMSException {
        Connection connection = factory(url).createConnection();
        opened.add(connection);
        connection.start();
        return connection;
    }

    static Session session(String url) throws JMSException {
        return connect(url).createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    static List<String> numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(String::valueOf).toList();
    }

    static void send(Session session, Destination to, List<String> texts) throws JMSException {
        MessageProducer producer = session.createProducer(to);
        for (String text : texts) producer.send(session.createTextMessage(text));
        producer.close();
    }

    static Message next(MessageConsumer consumer) throws JMSException {
        return Objects.requireNonNull(consumer.receive(PATIENCE_MS), "no message came");
    }

    static void expect(MessageConsumer consumer, List<String> texts) throws JMSException {
        for (String text : texts) equal(text, ((TextMessage) next(consumer)).getText());
    }

    /** Checks that a queue holds exactly these texts, and empties it. */
    static void holds(String url, Destination queue, List<String> texts) throws JMSException {
        Session session = session(url);
        MessageConsumer consumer = session.createConsumer(queue);
        expect(consumer, texts);
        send(session, queue, List.of("end"));
        expect(consumer, List.of("end"));
        session.close();
    }

    static void equal(Object want, Object got) {
        if (!Objects.deepEquals(want, got)) throw new AssertionError("got " + got + ", want " + want);
    }

    static <T extends Exception> T fails(Class<T> type, Action action) {
        try {
            action.run();
        } catch (Exception thrown) {
            if (type.isInstance(thrown)) return type.cast(thrown);
            throw new AssertionError("want " + type.getName(), thrown);
        }
        throw new AssertionError("want " + type.getName() + ", but nothing was thrown");
    }

    static void eventually(String what, Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + PATIENCE_MS * 1_000_000;
        while (!condition.call()) {
            if (System.nanoTime() > deadline) throw new AssertionError("never happened: " + what);
            Thread.sleep(20);
        }
    }
}

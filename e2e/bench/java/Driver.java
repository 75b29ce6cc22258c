import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import org.apache.activemq.ActiveMQMessageProducer;
import org.apache.activemq.AsyncCallback;

/**
 * The JMS side of a load. Arguments: the connection factory's class and URL. It answers each line of input with one:
 * "start NAME PRODUCERS CONSUMERS WINDOW RATE PERSISTENT TOPIC" with "ok"; "count" with the deliveries so far;
 * "latencies" with the nanoseconds seen since it was last asked; "stop" with "ok" once all that was sent has arrived.
 */
public final class Driver {
    private static final int MAX_UNDELIVERED = 20_000;
    private static final long DRAIN_NANOS = 120_000_000_000L;

    private final List<Connection> connections = new ArrayList<>();
    private final List<Thread> senders = new ArrayList<>();
    private final AtomicLong sent = new AtomicLong();
    private final AtomicLong received = new AtomicLong();
    private final Queue<Long> latencies = new ConcurrentLinkedQueue<>();
    private final ConnectionFactory factory;
    private final String name;
    private final int window;
    private final int rate;
    private final boolean persistent;
    private final boolean topic;
    private final int copies;
    private volatile boolean running = true;

    private Driver(ConnectionFactory factory, String[] words) throws JMSException {
        this.factory = factory;
        name = words[1];
        int consumers = Integer.parseInt(words[3]);
        window = Integer.parseInt(words[4]);
        rate = Integer.parseInt(words[5]);
        persistent = Boolean.parseBoolean(words[6]);
        topic = Boolean.parseBoolean(words[7]);
        copies = topic ? consumers : 1;
        for (int i = 0; i < consumers; i++) consume();
        for (int i = 0; i < Integer.parseInt(words[2]); i++) produce();
    }

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, cause) -> fail(cause));
        var factory = (ConnectionFactory) Class.forName(args[0]).getConstructor(String.class).newInstance(args[1]);
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        Driver load = null;
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            String answer = "ok";
            switch (words[0]) {
                case "start" -> load = new Driver(factory, words);
                case "count" -> answer = load.received.toString();
                case "latencies" -> answer = load.takeLatencies();
                default -> load.stop();
            }
            System.out.println(answer);
        }
        System.exit(0);
    }

    private static void fail(Throwable cause) {
        cause.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private Session session() throws JMSException {
        Connection connection = factory.createConnection();
        connections.add(connection);
        connection.start();
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    private Destination destination(Session session) throws JMSException {
        return topic ? session.createTopic(name) : session.createQueue(name);
    }

    private void consume() throws JMSException {
        Session session = session();
        session.createConsumer(destination(session)).setMessageListener(message -> {
            try {
                if (rate > 0) latencies.add(System.nanoTime() - ((BytesMessage) message).readLong());
            } catch (JMSException cause) {
                fail(cause);
            }
            received.incrementAndGet();
        });
    }

    private void produce() throws JMSException {
        Session session = session();
        MessageProducer producer = session.createProducer(destination(session));
        producer.setDeliveryMode(persistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
        Thread sender = new Thread(() -> {
            try {
                sendUntilStopped(session, producer);
            } catch (JMSException cause) {
                fail(cause);
            }
        });
        senders.add(sender);
        sender.start();
    }

    private void sendUntilStopped(Session session, MessageProducer producer) throws JMSException {
        byte[] body = new byte[1024];
        new Random(1).nextBytes(body);
        Confirmations confirmations = new Confirmations(window);
        for (long due = System.nanoTime(); running; ) {
            if (sent.get() - received.get() / copies > MAX_UNDELIVERED) {
                LockSupport.parkNanos(1_000_000);
                continue;
            }
            if (rate > 0) { // latency counts from when the send was due, so a stall is not hidden
                due += 1_000_000_000L / rate;
                while (System.nanoTime() < due) LockSupport.parkNanos(due - System.nanoTime());
                ByteBuffer.wrap(body).putLong(due);
            }
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(body);
            if (window == 0) producer.send(message);
            else confirmations.send(producer, message);
            sent.incrementAndGet();
        }
        confirmations.room.acquireUninterruptibly(window);
    }

    private String takeLatencies() {
        List<Long> taken = new ArrayList<>();
        for (Long each = latencies.poll(); each != null; each = latencies.poll()) taken.add(each);
        return taken.stream().map(String::valueOf).collect(Collectors.joining(" "));
    }

    private void stop() throws JMSException, InterruptedException {
        running = false;
        for (Thread sender : senders) sender.join();
        long begin = System.nanoTime();
        while (received.get() < sent.get() * copies && System.nanoTime() - begin < DRAIN_NANOS) Thread.sleep(10);
        for (Connection connection : connections) connection.close();
        if (received.get() != sent.get() * copies) {
            throw new IllegalStateException(sent.get() * copies + " deliveries were due, and " + received + " came");
        }
    }

    /** Keeps a window of sends in flight, through whichever callback the client has. */
    private static final class Confirmations implements AsyncCallback, CompletionListener {
        final Semaphore room;

        Confirmations(int window) { room = new Semaphore(window); }

        void send(MessageProducer producer, Message message) throws JMSException {
            room.acquireUninterruptibly();
            if (producer instanceof ActiveMQMessageProducer classic) classic.send(message, (AsyncCallback) this);
            else producer.send(message, this);
        }

        @Override public void onSuccess() { room.release(); }
        @Override public void onCompletion(Message message) { room.release(); }
        @Override public void onException(JMSException cause) { fail(cause); }
        @Override public void onException(Message message, Exception cause) { fail(cause); }
    }
}

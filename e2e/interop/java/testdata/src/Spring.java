import jakarta.jms.Message;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;

/** Drives the broker at args[0] with Spring JMS, trusting the certificate authority in the file args[1]. */
public final class Spring {
    private static String url;

    private Spring() {}

    public static void main(String[] args) throws Exception {
        trust(Path.of(args[1]));
        url = args[0] + "?jms.redeliveryPolicy.initialRedeliveryDelay=0";
        Checks.run(
            new Checks.Scenario("JmsTemplate", Spring::template),
            new Checks.Scenario("a transacted listener that fails once", Spring::listener),
            new Checks.Scenario("sendAndReceive", Spring::reply));
    }

    private static void trust(Path authority) throws Exception {
        KeyStore store = KeyStore.getInstance("PKCS12");
        store.load(null, null);
        try (InputStream pem = Files.newInputStream(authority)) {
            store.setCertificateEntry("authority", CertificateFactory.getInstance("X.509").generateCertificate(pem));
        }
        TrustManagerFactory trusted = TrustManagerFactory.getInstance("PKIX");
        trusted.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trusted.getTrustManagers(), null);
        SSLContext.setDefault(context);
    }

    /** Each receive opens a connection, prefetches everything and closes: none of the rest may count as delivered. */
    private static void template() throws Exception {
        JmsTemplate template = new JmsTemplate(Checks.factory(url));
        template.setReceiveTimeout(Checks.PATIENCE_MS);
        for (String text : Checks.numbers(0, 10)) template.convertAndSend("TEMPLATE", text);
        for (String text : Checks.numbers(0, 10)) {
            TextMessage got = (TextMessage) template.receive("TEMPLATE");
            Checks.equal(List.of(text, false), List.of(got.getText(), got.getJMSRedelivered()));
        }
        Checks.holds(url, new ActiveMQQueue("TEMPLATE"), List.of());
    }

    private static void listener() throws Exception {
        BlockingQueue<Integer> deliveries = new LinkedBlockingQueue<>();
        DefaultMessageListenerContainer container = listen("WORK", (message, session) -> {
            deliveries.add(message.getIntProperty("JMSXDeliveryCount"));
            Checks.send(session, session.createQueue("DONE"), List.of("attempt " + message.getIntProperty("JMSXDeliveryCount")));
            if (!message.getJMSRedelivered()) throw new IllegalStateException("the first attempt fails");
        });
        new JmsTemplate(Checks.factory(url)).convertAndSend("WORK", "job");
        Checks.holds(url, new ActiveMQQueue("DONE"), List.of("attempt 2"));
        Checks.equal(1, deliveries.poll(Checks.PATIENCE_MS, TimeUnit.MILLISECONDS));
        Checks.equal(2, deliveries.poll(Checks.PATIENCE_MS, TimeUnit.MILLISECONDS));
        container.shutdown();
    }

    private static void reply() throws Exception {
        DefaultMessageListenerContainer container = listen("ASK",
            (message, session) -> Checks.send(session, message.getJMSReplyTo(), List.of("pong")));
        CachingConnectionFactory cached = new CachingConnectionFactory(Checks.factory(url));
        JmsTemplate template = new JmsTemplate(cached);
        template.setReceiveTimeout(Checks.PATIENCE_MS);
        for (int i = 0; i < 3; i++) {
            Checks.equal("pong", ((TextMessage) template.sendAndReceive("ASK", Session::createMessage)).getText());
        }
        cached.destroy();
        container.shutdown();
    }

    private static DefaultMessageListenerContainer listen(String queue, SessionAwareMessageListener<Message> listener) {
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(Checks.factory(url));
        container.setDestinationName(queue);
        container.setSessionTransacted(true);
        container.setReceiveTimeout(100);
        container.setErrorHandler(expected -> System.out.println("rolled back: " + expected.getMessage()));
        container.setMessageListener(listener);
        container.initialize();
        container.start();
        return container;
    }
}

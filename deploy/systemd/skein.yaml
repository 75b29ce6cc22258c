# Skein's configuration. After a change: systemctl reload skein
# Add users before you open a port beyond 127.0.0.1.
brokerName: localhost
transportConnectors:
  - name: openwire
    uri: tcp://127.0.0.1:61616
  - name: stomp
    uri: stomp://127.0.0.1:61613

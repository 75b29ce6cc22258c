# The image's configuration: one user, who is also the administrator.
# Mount your own file over this one, or name it in SKEIN_CONFIG.
brokerName: ${BROKER_NAME:localhost}
transportConnectors:
  - name: openwire
    uri: tcp://0.0.0.0:61616
  - name: stomp
    uri: stomp://0.0.0.0:61613
plugins:
  simpleAuthenticationPlugin:
    users:
      - username: ${SKEIN_USER}
        password: ${SKEIN_PASSWORD}
        groups: admins

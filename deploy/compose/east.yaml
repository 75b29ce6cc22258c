# The east site of two-sites.yaml. West runs the image's own configuration.
brokerName: east
transportConnectors:
  - name: openwire
    uri: tcp://0.0.0.0:61616
networkConnectors:
  - name: wan
    uri: masterslave:(tcp://west-1:61616,tcp://west-2:61616,tcp://west-3:61616)?maxReconnectDelay=2000
    duplex: true
    userName: ${SKEIN_USER}
    password: ${SKEIN_PASSWORD}
plugins:
  simpleAuthenticationPlugin:
    users:
      - username: ${SKEIN_USER}
        password: ${SKEIN_PASSWORD}
        groups: admins

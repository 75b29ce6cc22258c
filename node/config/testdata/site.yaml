# A site that uses every section. site.xml says the same.
propertyFiles: site.properties
brokerName: ${SITE_NAME:east}
dataDirectory: /var/lib/skein
useVirtualDestSubs: true
schedulePeriodForDestinationPurge: 10s
destinations:
  - queue: [ORDERS, CAFÉ]
  - topic: NEWS
destinationPolicy:
  - advisoryWhenFull: true
  - queue: ORDERS.>, BILLS
    memoryLimit: 512kb
    inactiveTimeoutBeforeGC: 1000
    prioritizedMessages: no
    deadLetterStrategy:
      individualDeadLetterStrategy: {queuePrefix: DLQ., processExpired: false}
    pendingQueuePolicy: vmQueueCursor
    networkBridgeFilterFactory:
      conditionalNetworkBridgeFilterFactory: {replayWhenNoConsumers: false}
  - policyEntry:
      topic: ">"
      advisoryForFastProducers: true
      deadLetterStrategy:
        sharedDeadLetterStrategy: {deadLetterQueue: DEAD}
      subscriptionRecoveryPolicy: lastImageSubscriptionRecoveryPolicy
      pendingMessageLimitStrategy:
        prefetchRatePendingMessageLimitStrategy: {multiplier: 2.5}
mirroredQueue: {postfix: .tap}
virtualDestinations:
  - compositeQueue:
      name: CLAIMS
      forwardOnly: false
      forwardTo:
        - topic: CLAIMED
        - {queue: CLAIMS.LARGE, selector: amount > 100}
  - virtualTopic: {name: EVENTS.>, prefix: Group.*., selectorAware: true}
networkConnectors:
  - uri: masterslave:(ssl://${west}:61617,ssl://west-2.test:61617)?maxReconnectDelay=5000
    duplex: true
    networkTTL: 3
    consumerTTL: 2
    userName: bridge
    password: ${bridge.password}
    excludedDestinations:
      - queue: LOCAL.>
      - tempQueue: ">"
plugins:
  simpleAuthenticationPlugin:
    anonymousAccessAllowed: true
    users:
      - username: shop
        password: ${SHOP_PASSWORD:0123}
        groups: [writers, admins]
  authorizationPlugin:
    authorizationEntries:
      - {queue: ">", read: admins, write: [writers, admins]}
    tempDestinationAuthorizationEntry: {admin: admins}
systemUsage:
  memoryUsage: 512mb
  storeUsage: {limit: 1 gb}
  sendFailIfNoSpaceAfterTimeout: 3s
admin: {groups: operators}
limits: {maxHeaders: 50}
transportConnectors:
  - name: openwire
    uri: nio://127.0.0.1:61616?maximumConnections=10&wireFormat.maxFrameSize=1048576

<?xml version="1.0" encoding="UTF-8"?>
<!-- A site that uses every section. site.yaml says the same. -->
<beans xmlns="http://www.springframework.org/schema/beans" xmlns:amq="http://activemq.apache.org/schema/core">
  <bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer">
    <property name="locations"><list><value>file:${activemq.conf}/site.properties</value></list></property>
  </bean>
  <amq:broker brokerName="${SITE_NAME:east}" dataDirectory="/var/lib/skein" useJmx="false"
              useVirtualDestSubs="true" schedulePeriodForDestinationPurge="10000">
    <amq:destinations>
      <amq:queue physicalName="ORDERS, CAFÉ"/>
      <amq:topic physicalName="NEWS"/>
    </amq:destinations>
    <destinationPolicy><policyMap>
      <defaultEntry><policyEntry advisoryWhenFull="true"/></defaultEntry>
      <policyEntries>
        <policyEntry queue="ORDERS.&gt;,BILLS" memoryLimit="512 kb" inactiveTimoutBeforeGC="1000" prioritizedMessages="false">
          <deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ." processExpired="false"/></deadLetterStrategy>
          <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
          <networkBridgeFilterFactory><conditionalNetworkBridgeFilterFactory replayWhenNoConsumers="false"/></networkBridgeFilterFactory>
        </policyEntry>
        <policyEntry topic=">" advisdoryForFastProducers="true">
          <deadLetterStrategy><sharedDeadLetterStrategy>
            <deadLetterQueue><queue physicalName="DEAD"/></deadLetterQueue>
          </sharedDeadLetterStrategy></deadLetterStrategy>
          <subscriptionRecoveryPolicy><lastImageSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy>
          <pendingMessageLimitStrategy><prefetchRatePendingMessageLimitStrategy multiplier="2.5"/></pendingMessageLimitStrategy>
        </policyEntry>
      </policyEntries>
    </policyMap></destinationPolicy>
    <destinationInterceptors>
      <mirroredQueue postfix=".tap"/>
      <virtualDestinationInterceptor><virtualDestinations>
        <compositeQueue name="CLAIMS" forwardOnly="false"><forwardTo>
          <topic physicalName="CLAIMED"/>
          <filteredDestination selector="amount &gt; 100" queue="CLAIMS.LARGE"/>
        </forwardTo></compositeQueue>
        <virtualTopic name="EVENTS.>" prefix="Group.*." selectorAware="true"/>
      </virtualDestinations></virtualDestinationInterceptor>
    </destinationInterceptors>
    <networkConnectors>
      <networkConnector uri="masterslave:(ssl://${west}:61617,ssl://west-2.test:61617)?maxReconnectDelay=5000"
                        duplex="true" consumerTTL="2" networkTTL="3" userName="bridge" password="${bridge.password}">
        <excludedDestinations><queue physicalName="LOCAL.>"/><tempQueue physicalName=">"/></excludedDestinations>
      </networkConnector>
    </networkConnectors>
    <persistenceAdapter><kahaDB directory="${unset.and.unused}"/></persistenceAdapter>
    <plugins>
      <simpleAuthenticationPlugin anonymousAccessAllowed="true">
        <users><authenticationUser username="shop" password="${SHOP_PASSWORD:0123}" groups="writers, admins"/></users>
      </simpleAuthenticationPlugin>
      <authorizationPlugin><map><authorizationMap>
        <authorizationEntries><authorizationEntry queue=">" read="admins" write="writers,admins"/></authorizationEntries>
        <tempDestinationAuthorizationEntry><tempDestinationAuthorizationEntry admin="admins"/></tempDestinationAuthorizationEntry>
      </authorizationMap></map></authorizationPlugin>
    </plugins>
    <systemUsage><systemUsage sendFailIfNoSpaceAfterTimeout="3000">
      <memoryUsage><memoryUsage percentOfJvmHeap="50"/></memoryUsage>
      <storeUsage><storeUsage limit="1 gb"/></storeUsage>
    </systemUsage></systemUsage>
    <admin groups="operators"/>
    <limits maxHeaders="50"/>
    <transportConnectors>
      <transportConnector name="openwire" uri="nio://127.0.0.1:61616?maximumConnections=10&amp;wireFormat.maxFrameSize=1048576"/>
      <transportConnector name="amqp" uri="amqp://127.0.0.1:5672"/>
    </transportConnectors>
  </amq:broker>
  <import resource="jetty.xml"/>
</beans>

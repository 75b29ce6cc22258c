package config

import (
	"slices"
	"strings"
)

// ignored lists ActiveMQ settings that Skein knows and does not honour, with
// what to tell their owner. The reason follows the setting's name.
type ignored struct {
	severity Severity
	reason   string
	names    string // separated by white space
}

func (g ignored) has(name string) bool { return slices.Contains(strings.Fields(g.names), name) }

// offValues lists, by value, the settings for which that value asks for what Skein does anyway.
var offValues = map[string]string{
	"false": `rejectDurableConsumers deleteAllMessagesOnStartup deleteAllScheduledMessagesOnStartup allowTempAutoCreationOnSend
		useTempMirroredQueues updateClusterClients rebalanceClusterClients updateClusterClientsOnRemove dropOnResourceLimit`,
	"0":  `consumersBeforeDispatchStarts timeBeforeDispatchStarts maxUncommittedCount rateLimit percentLimit`,
	"-1": `offlineDurableSubscriberTimeout maxDestinations`,
}

func turnsOff(name, value string) bool {
	return slices.Contains(strings.Fields(offValues[strings.ToLower(strings.TrimSpace(value))]), name)
}

const (
	tuning   = "tunes ActiveMQ's internals, and has no meaning here"
	needless = "is not needed: Skein does this by itself"
	lacking  = "is not supported, and has no effect"
)

var springAttributes = ignored{Notice, "belongs to Spring, and has no meaning here", `id depends-on lazy-init init-method destroy-method description`}

var ignoredInBroker = []ignored{
	{Notice, "has no meaning here: there is no JMX; use the admin API and /metrics", `useJmx managementContext brokerObjectName`},
	{Notice, "is not used: Skein has its own store and never touches ActiveMQ's; to bring a backlog over, see docs/migrating.md",
		`persistenceAdapter persistenceFactory jobSchedulerStore tempDataStore kahaDB jdbcPersistenceAdapter
		tmpDataDirectory schedulerDirectory schedulerDirectoryFile dataDirectoryFile`},
	{Notice, "belongs to the Java process, and has no meaning here", `shutdownHooks useShutdownHook start startAsync restartAllowed
		systemExitOnShutdown systemExitOnShutdownExitCode useLoggingForShutdownErrors ioExceptionHandler vmConnectorURI
		taskRunnerFactory persistenceTaskRunnerFactory persistenceThreadPriority dedicatedTaskRunner virtualThreadTaskRunner`},
	{Notice, "is not used: nodes elect their master; see docs/high-availability.md",
		`shutdownOnMasterFailure shutdownOnSlaveFailure waitForSlave waitForSlaveTimeout passiveSlave masterConnectorURI clustered supportFailOver`},
	{Notice, needless, `brokerId enableStatistics keepDurableSubsActive networkConnectorStartAsync monitorConnectionSplits
		useLocalHostBrokerName adjustUsageLimits rollbackOnlyOnAsyncException useAuthenticatedPrincipalForJMSXUserID
		anonymousProducerAdvisorySupport populateUserNameInMBeans`},
	{Notice, tuning, `cacheTempDestinations timeBeforePurgeTempDestinations maxPurgedDestinationsPerSweep splitSystemUsageForProducersConsumers
		producerSystemUsagePortion consumerSystemUsagePortion storeOpenWireVersion diskUsageCheckPeriod diskUsageCheckRegrowThreshold
		mbeanInvocationTimeout maxSchedulerRepeatAllowed`},
	{Warning, "is not honoured: Skein never deletes messages at start-up; empty the data directory, or use skein purge",
		`deleteAllMessagesOnStartup deleteAllScheduledMessagesOnStartup`},
	{Warning, lacking, `offlineDurableSubscriberTimeout offlineDurableSubscriberTaskSchedule allowTempAutoCreationOnSend
		useTempMirroredQueues maxUncommittedCount producerSystemUsage consumerSystemUsage`},
	{Error, "is not supported, and decides who may do what; use authorizationPlugin", `messageAuthorizationPolicy rejectDurableConsumers`},
	{Error, "is not supported, and moves messages; use a networkConnector, or run it in an application of its own",
		`jmsBridgeConnectors proxyConnectors services`},
	{Error, "is not supported; write one transportConnector or networkConnector for each URI", `transportConnectorURIs networkConnectorURIs`},

	{Notice, "is not needed: send SIGHUP, or run skein config reload", `runtimeConfigurationPlugin`},
	{Notice, "has no effect: use skein watch and the console", `loggingBrokerPlugin connectionDotFilePlugin destinationDotFilePlugin
		multicastTraceBrokerPlugin udpTraceBrokerPlugin`},
	{Warning, "is not supported, so ActiveMQ.Statistics.* gets no replies; use the admin API or /metrics", `statisticsBrokerPlugin`},
	{Warning, lacking, `traceBrokerPathPlugin virtualSelectorCacheBrokerPlugin`},
	{Error, "is not supported; remove it, and give the policyEntry the deadLetterStrategy discarding", `discardingDLQBrokerPlugin`},
	{Error, "is not supported, and changes when messages are dead-lettered; remove it, and set the clients' redelivery policy", `redeliveryPlugin`},
	{Error, "is not supported, and changes which messages expire or are stored; remove it, and have producers set that themselves",
		`timeStampingBrokerPlugin forcePersistencyModeBrokerPlugin`},
}

var ignoredInUsage = []ignored{
	{Notice, tuning, `name percentUsageMinDelta pollingTime checkLimitsLogLevel executor`},
	{Notice, "is not needed: scheduled messages count towards storeUsage", `jobSchedulerUsage`},
	{Warning, "is not supported; give the limit as a size", `percentLimit total usagePortion`},
}

var ignoredInPolicy = []ignored{
	{Notice, needless, `enableAudit maxAuditDepth maxProducersToAudit maxQueueAuditDepth sendDuplicateFromStoreToDLQ
		persistJMSRedelivered messageGroupMapFactory`},
	{Notice, tuning, `maxPageSize maxBrowsePageSize maxExpirePageSize useCache lazyDispatch optimizedDispatch minimumMessageSize
		cursorMemoryHighWaterMark storeUsageHighWaterMark reduceMemoryFootprint blockedProducerWarningInterval
		doOptimzeMessageStorage optimizeMessageStoreInFlightLimit useTopicSubscriptionInflightStats
		advancedNetworkStatisticsEnabled advancedMessageStatisticsEnabled`},
	{Warning, lacking, `slowConsumerStrategy consumersBeforeDispatchStarts timeBeforeDispatchStarts`},
	{Warning, "is not supported here; set maxDestinations under limits", `maxDestinations`},
	{Error, "is not supported, and changes which messages are accepted; remove it", `messageInterceptorStrategy`},
}

var (
	ignoredCursors = []ignored{{Notice, "is not needed: a backlog that exceeds its memory goes to disk",
		`fileQueueCursor storeCursor fileCursor fileDurableSubscriberCursor storeDurableSubscriberCursor vmDurableCursor`}}
	ignoredDispatch = []ignored{
		{Notice, needless, `roundRobinDispatchPolicy simpleDispatchPolicy strictOrderDispatchPolicy priorityNetworkDispatchPolicy`},
		{Error, "is not supported, and decides who receives a message; use selectors", `clientIdFilterDispatchPolicy priorityDispatchPolicy`},
	}
	ignoredEviction = []ignored{
		{Notice, needless, `oldestMessageEvictionStrategy`},
		{Warning, "is not supported: the oldest messages are discarded",
			`oldestMessageWithLowestPriorityEvictionStrategy uniquePropertyMessageEvictionStrategy`},
	}
	ignoredRecovery = []ignored{{Error, "is not supported; use fixedCountSubscriptionRecoveryPolicy or lastImageSubscriptionRecoveryPolicy",
		`fixedSizedSubscriptionRecoveryPolicy timedSubscriptionRecoveryPolicy queryBasedSubscriptionRecoveryPolicy retainedMessageSubscriptionRecoveryPolicy`}}
	ignoredInDeadLetter = []ignored{{Notice, needless, `enableAudit maxAuditDepth maxProducersToAudit`}}
	ignoredInReplay     = []ignored{
		{Notice, needless, `selectorAware defaultNetworkBridgeFilterFactory`},
		{Warning, lacking, `rateLimit rateDuration`},
	}
	ignoredInVirtual = []ignored{
		{Notice, needless, `copyMessage concurrentSend transactedSend`},
		{Warning, lacking, `dropOnResourceLimit setOriginalDestination`},
	}
)

var ignoredInTransport = []ignored{
	{Notice, "is not used: nodes started with --gossip announce themselves", `discoveryUri`},
	{Notice, needless, `enableStatusMonitor auditNetworkProducers warnOnRemoteClose displayStackTrace disableAsyncDispatch autoStart`},
	{Warning, "is not supported; list every node in the clients' failover: URL",
		`updateClusterClients rebalanceClusterClients updateClusterClientsOnRemove updateClusterFilter publishedAddressPolicy`},
	{Warning, lacking, `maximumConsumersAllowedPerConnection maximumProducersAllowedPerConnection`},
	{Error, "is not supported, and decides who gets in; use the broker's sslContext and authorizationPlugin", `messageAuthorizationPolicy sslContext`},
}

var ignoredInNetwork = []ignored{
	{Notice, needless, `alwaysSyncSend checkDuplicateMessagesOnDuplex enableAudit suppressDuplicateQueueSubscriptions
		suppressDuplicateTopicSubscriptions conduitNetworkQueueSubscriptions advisoryForFailedForward useBrokerNameAsIdSees useBrokerNamesAsIdSeed autoStart`},
	{Notice, tuning, `advisoryPrefetchSize advisoryAckPercentage dispatchAsync gcDestinationViews gcSweepTime clientIdToken
		brokerName brokerURL objectName localUri`},
	{Error, "is not supported, and decides what crosses the bridge; use dynamicallyIncludedDestinations or staticallyIncludedDestinations",
		`destinationFilter durableDestinations connectionFilter`},
	{Error, "is not supported; use userName and password, and the broker's sslContext", `remoteUserName remotePassword sslContext`},
}

var ignoredOptions = []ignored{
	{Notice, tuning, `closeAsync soLinger soTimeout trafficClass soWriteTimeout socketBufferSize ioBufferSize backlog daemon dynamicManagement trace
		tcpNoDelay keepAlive useKeepAlive keepAliveResponseRequired useQueueForAccept useLocalHost threadName stackSize reuseAddress
		jmxPort logWriterName startLogging minmumWireFormatVersion diffServ typeOfService hbGracePeriodMultiplier
		wireFormat.cacheSize wireFormat.tcpNoDelayEnabled wireFormat.stackTraceEnabled wireFormat.sizePrefixDisabled wireFormat.version
		wireFormat.maxInactivityDurationInitalDelay wireFormat.maxFrameSizeEnabled wireFormat.includePlatformDetails
		protocolDetectionTimeOut maxConnectionThreadPoolSize websocket.maxIdleTime websocket.maxTextMessageSize`},
	{Notice, "is not needed: a bridge tries its addresses in order, and never gives up",
		`randomize maxReconnectAttempts startupMaxReconnectAttempts timeout minConnectTime reconnectDelay priorityBackup updateURIsSupported group`},
	{Notice, "is not used: only Go's safe cipher suites are offered", `enabledCipherSuites`},
	{Warning, "is not supported: clients' certificates are verified against the trustStore, not against their host names", `verifyHostName`},
	{Error, "is not supported; for STOMP alone use the scheme stomp, since tcp and auto serve every protocol", `auto.protocols`},
}

var ignoredInAuthorization = []ignored{
	{Notice, "has no meaning here: groups are plain names", `groupClass`},
	{Error, "is not supported; use tempDestinationAuthorizationEntry", `tempQueue tempTopic`},
	{Error, "is not supported; write the grants as authorizationEntry elements", `defaultEntry cachedLDAPAuthorizationMap lDAPAuthorizationMap simpleAuthorizationMap`},
}

var ignoredInSSL = []ignored{
	{Notice, "is not needed: a store's format is read from its content",
		`keyStoreType trustStoreType keyStoreAlgorithm trustStoreAlgorithm secureRandomAlgorithm provider protocol`},
	{Error, "is not supported, so revoked certificates would get in; remove their users, or replace the authority", `crlPath`},
}

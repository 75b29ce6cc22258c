package config

// Authentication says who may connect. Every source that is set is consulted.
type Authentication struct {
	Users []User `config:"users"`
	// UsersFile holds "name=password" lines, and GroupsFile "group=name,name".
	UsersFile  string `config:"usersFile"`
	GroupsFile string `config:"groupsFile"`
	// CertificateUsersFile holds "name=subject" lines for client certificates.
	// Their groups come from CertificateGroupsFile, or else from GroupsFile.
	CertificateUsersFile  string `config:"certificateUsersFile"`
	CertificateGroupsFile string `config:"certificateGroupsFile"`
	// AnonymousAccessAllowed admits a client that gives no name as
	// AnonymousUser of AnonymousGroup, both "anonymous" when empty.
	AnonymousAccessAllowed bool   `config:"anonymousAccessAllowed"`
	AnonymousUser          string `config:"anonymousUser"`
	AnonymousGroup         string `config:"anonymousGroup"`
}

// User is an authenticationUser.
type User struct {
	Username string `config:"username"`
	// Password is the password itself, or its bcrypt hash.
	Password Secret   `config:"password"`
	Groups   []string `config:"groups"`
}

// Authorization says what each group may do. What no entry grants is refused.
type Authorization struct {
	Entries []AuthorizationEntry `config:"authorizationEntries"`
	// TempDestinations is nil when temporary destinations are open to all.
	TempDestinations *Access `config:"tempDestinationAuthorizationEntry"`
}

// AuthorizationEntry grants access to the queues, or the topics, that a pattern
// names. The grants of all entries that match a destination add up.
type AuthorizationEntry struct {
	Queue string `config:"queue"`
	Topic string `config:"topic"`
	Access
}

// Access lists the groups that may consume, send, and create or remove a
// destination. The group "*" is everybody who has logged in.
type Access struct {
	Read  []string `config:"read"`
	Write []string `config:"write"`
	Admin []string `config:"admin"`
}

// SSLContext names the broker's certificate and the authorities that it trusts.
// Each file is PEM or PKCS#12, told apart by its content.
type SSLContext struct {
	// KeyStore holds the certificate chain, and the key unless KeyFile does.
	KeyStore         string `config:"keyStore"`
	KeyFile          string `config:"keyFile"`
	KeyStorePassword Secret `config:"keyStorePassword"`
	// TrustStore verifies clients and remote brokers. Without it remote brokers
	// are verified against the system's authorities.
	TrustStore         string `config:"trustStore"`
	TrustStorePassword Secret `config:"trustStorePassword"`
}

// Admin says who may use the admin port, whose address is the node's own setting.
type Admin struct {
	// Username and Password (itself, or its bcrypt hash) name an administrator
	// who is not a messaging user. There is none while Password is empty.
	Username string `config:"username"`
	Password Secret `config:"password"`
	// Groups are the groups of Authentication whose users are administrators.
	Groups []string `config:"groups"`
	// TLS serves HTTPS with the SSLContext. With a trust store, a client may
	// present a certificate in place of a password.
	TLS bool `config:"tls"`
}

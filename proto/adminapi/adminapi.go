// Package adminapi holds the JSON types and the paths of the admin API, which
// the broker serves and the command line and the console use.
//
// The JSON is a promise to users: fields are added, never renamed. The Go
// package itself is not offered to users. Destinations are written
// "queue://NAME" or "topic://NAME" throughout.
package adminapi

import "fmt"

// The API's paths. The OpenAPI description at PathOpenAPI gives their methods
// and parameters.
const (
	PathOpenAPI         = "/api/v1/openapi.json"
	PathStatus          = "/api/v1/status"
	PathNetwork         = "/api/v1/network"
	PathDestinations    = "/api/v1/destinations"
	PathSubscriptions   = "/api/v1/subscriptions"
	PathConsumers       = "/api/v1/consumers"
	PathConnections     = "/api/v1/connections"
	PathMessages        = "/api/v1/messages"
	PathPurge           = "/api/v1/messages/purge"
	PathMove            = "/api/v1/messages/move"
	PathCopy            = "/api/v1/messages/copy"
	PathScheduled       = "/api/v1/scheduled"
	PathRetry           = "/api/v1/messages/retry"
	PathExplain         = "/api/v1/explain"
	PathAdvisories      = "/api/v1/advisories"
	PathBridges         = "/api/v1/bridges"
	PathRelease         = "/api/v1/bridges/release"
	PathVirtual         = "/api/v1/virtual-destinations"
	PathCluster         = "/api/v1/cluster"
	PathClusterTransfer = "/api/v1/cluster/transfer"
	PathClusterAdd      = "/api/v1/cluster/add"
	PathClusterRemove   = "/api/v1/cluster/remove"
	PathBackup          = "/api/v1/backup"
	PathReload          = "/api/v1/config/reload"
)

// Code classifies an Error for programs.
type Code string

// The codes of an Error.
const (
	CodeInvalid         Code = "invalid"         // the request is wrong, and repeating it will not help
	CodeUnauthenticated Code = "unauthenticated" // credentials are missing or wrong
	CodeForbidden       Code = "forbidden"       // the user, the origin or the host name is not allowed
	CodeNotFound        Code = "not_found"
	CodeConflict        Code = "conflict"    // the broker's present state forbids it
	CodeNotMaster       Code = "not_master"  // ask Error.Master, or wait for an election if that is empty
	CodeUnavailable     Code = "unavailable" // it may work later
	CodeInternal        Code = "internal"
)

// Error is the body of every answer that is not a success.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Master is the admin URL of the master, with CodeNotMaster.
	Master string `json:"master,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error, whose code decides the HTTP status and the exit code.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Page is one part of a list. Total counts all that match the filter.
type Page[T any] struct {
	Items  []T `json:"items"`
	Offset int `json:"offset"`
	Total  int `json:"total"`
}

// Done is the answer to a change that has nothing else to report.
type Done struct {
	Message string `json:"message"`
}

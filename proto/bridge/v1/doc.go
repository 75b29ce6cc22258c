// Package bridgev1 is the protocol between two Skein brokers, and the records that a
// bridge stores. Fields are only ever added, so brokers of different versions can link.
//
// This package is not offered to users.
package bridgev1

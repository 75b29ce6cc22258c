// Package demand decides where in a network of brokers a message goes. It is a table
// with no clock, socket or goroutine: subscriptions go in, local and remote, and out
// come the consumers to open on their behalf, what to tell each neighbour, and routes.
//
// Invariants:
//   - A route is listed exactly while its subscription was learned over a link that is
//     still up, except a kept route, which stands for a durable subscription and ends
//     only by a withdrawal or a completed resync. One for a topic's static or virtual
//     demand also ends by Lapse.
//   - A route carries the brokers that it came through and never enters one twice, so
//     demand cannot keep itself alive in a loop.
//   - Each broker that wants a topic message is named on exactly one copy of it.
//   - Map order never decides an output.
//
// This package is not offered to users.
package demand

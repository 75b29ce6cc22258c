// Package bridge joins brokers into a network: it runs network connectors and their links.
//
// Invariant: a persistent message that leaves for another Skein broker is, at every
// moment and through any crash, in exactly one of three places: its queue, the link's
// hold under a transfer number, or the receiver's store with a receipt that covers that
// number. The sender commits the number before it sends, the receiver commits the
// receipt with the message, and each session begins by settling the hold against the
// receipt. Message IDs play no part, because a message may rightly come back.
//
// The engine decides everything, on one goroutine, and knows no socket and no clock but
// the ones that it is given; a simulation runs it on whole networks. Network puts gRPC,
// dialling and real time around it.
//
// This package is not offered to users.
package bridge

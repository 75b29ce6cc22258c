// Package skeinv1 is Skein's public gRPC API, generated from the .proto files beside it.
// Fields and methods are only ever added. Go programs will find node/client easier to use.
package skeinv1

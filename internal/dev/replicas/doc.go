// Package replicas tests namespaces.Share with replicas that are separate processes, on a real API server.
// The long scenarios take minutes and check times, so they need a quiet machine and a flag:
//
//	go test -race -v ./internal/dev/replicas -long
package replicas

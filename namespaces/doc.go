// Package namespaces says which namespaces a controller wants.
//
//   - An empty, missing or broken setting never means all. Only [All] does.
//   - A [Source] reports valid namespace names and nothing else.
package namespaces

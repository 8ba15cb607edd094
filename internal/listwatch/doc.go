// Package listwatch is the module's one list-and-watch loop, with its pacing and its confirmation of denials.
//
// A [Loop] follows one resource in one namespace, as client-go's Reflector does. The loops of one resource
// share a [Kind], and all loops that talk to one server share a [Pacer]. An attempt is one try to have
// the list stored and the watch open. A [Retrier] makes the attempts of a loop, or of any other request.
//
//   - A list is never older than the moment when its loop needed it.
//   - No failure empties the sink. A loop lists again whenever it may have missed an event,
//     which includes a server whose storage was restored to an earlier state.
//   - Attempts start as fast as the server takes them. While it is down, few are made.
//   - A failure becomes a [Verdict] only if it repeats, after a grace period, on a ready server.
//
// The Reflector is not used because it keeps watch errors to itself, so that a caller can
// neither report them nor pace the reconnects without a further goroutine for each watch,
// and because it needs one more for resyncs. With thousands of watches, those are the main cost.
package listwatch

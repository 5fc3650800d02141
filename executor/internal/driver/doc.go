// Package driver speaks Mesos's v0 (libprocess) executor protocol on behalf of
// one task. It is that protocol and not the HTTP API because the Docker
// containerizer recovers only such executors when an agent restarts.
//
// The message types are mesos-go's, but its driver is not used: that one
// ignores MESOS_RECOVERY_TIMEOUT, reorders callbacks, hides acknowledgements,
// obeys any sender, and shuts down on a second network error.
//
// A message is an HTTP POST to /<process id>/mesos.internal.<type> that names
// its sender in a header. Each side sends on a connection of its own: a link
// carries ours, and an inbox receives the agent's. All protocol state belongs
// to the loop in Run.
package driver

//go:build !linux

package container

// awaitExit is out of reach here: machine.Check keeps the cluster from starting.
func awaitExit(int) { panic("executors run only on Linux") }

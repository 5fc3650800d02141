// Package tfmesospb contains the messages between the scheduler and the executor.
//
// An executor outlives upgrades of its scheduler, so fields are only ever added.
// Run "make generate" after editing a .proto file.
package tfmesospb

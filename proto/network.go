package tfmesospb

// NetworkVariable is in the environment of an executor whose container has a network of its own, and names that network.
// The executor must know it before it has reached its agent, and so before it has a Launch.
const NetworkVariable = "TFMESOS_NETWORK"

// CutOff starts the line on standard error with which such an executor says that it and its agent cannot talk.
const CutOff = "the task and its agent cannot talk over the Docker network"

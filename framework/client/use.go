package client

import "time"

// GPUUse is the latest sample of one GPU, which the task that holds it took with nvidia-smi.
type GPUUse struct {
	// GPU is the GPU's id.
	GPU string `json:"gpu"`
	// At is when the server received the sample.
	At time.Time `json:"at"`
	// Percent is the share of time in which the GPU ran a kernel. It and the memory are nil where nvidia-smi has no figure.
	Percent        *int   `json:"percent"`
	MemoryUsedMiB  *int64 `json:"memoryUsedMiB"`
	MemoryTotalMiB *int64 `json:"memoryTotalMiB"`
	// IdleSeconds is how long every sample has shown 0 % and the same memory in use. Idle flags a GPU for which that is ten minutes or more.
	IdleSeconds int  `json:"idleSeconds"`
	Idle        bool `json:"idle"`
	// Problem says why there are no figures.
	Problem string `json:"problem,omitempty"`
}

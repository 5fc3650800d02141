package msg

import "time"

// The JSON tags in this file are part of the store's format.

// ReportedHost is what webhooks have last said of a host and its GPUs. It decides nothing about their use.
// It is stored so that a restart, which discovers every fault anew, neither repeats one nor misses its end.
type ReportedHost struct {
	// Health is Healthy, Faulty or Lost.
	Health    Health   `json:"health"`
	AgentIDs  []string `json:"agentIds"`
	Simulated bool     `json:"simulated,omitempty"`
	// AbsentSince is zero while the host has an agent.
	AbsentSince time.Time `json:"absentSince,omitzero"`
	// GPUs has those that are not Healthy, by id.
	GPUs map[string]ReportedGPU `json:"gpus,omitempty"`
}

// Lost is the health of a host that has no agent left.
const Lost Health = "lost"

// ReportedGPU is a GPU that is out of use.
type ReportedGPU struct {
	Health Health `json:"health"`
	// ByCheck marks a fault that only a check has shown. A discovery that finds nothing does not end it.
	ByCheck bool `json:"byCheck,omitempty"`
}

// HealthChange is news of a host, or of one of its GPUs. Its Reason quotes nothing of a job's.
type HealthChange struct {
	Host string
	// GPU and Model are "" for the host itself.
	GPU, Model string
	Simulated  bool
	Condition
	Was Health
}

package job

import "time"

// Git says where uploaded code came from.
type Git struct {
	Commit string `json:"commit"`
	// Dirty says that the upload differs from the commit.
	Dirty bool `json:"dirty,omitempty"`
}

// Template has args as they were written, so that a rerun can give their parameters other values.
type Template struct {
	// Args are by role.
	Args map[string][]string `json:"args"`
	// Values are those of the parameters that were put in, which are the same in every experiment.
	Values map[string]string `json:"values"`
}

// Resume names the run with a copy of whose output folder another starts.
type Resume struct {
	Run string `json:"run"`
	Dir string `json:"dir"`
	// MovedUp is the folder of the one instance whose files have all moved up from it, which gets them back.
	MovedUp string `json:"movedUp,omitempty"`
	// CopiedAt is set once the copy is whole. No task starts before.
	CopiedAt time.Time `json:"copiedAt,omitzero"`
}

// Pending reports whether there is a copy to make. It is false for nil.
func (r *Resume) Pending() bool { return r != nil && r.CopiedAt.IsZero() }

// Copied returns it with another CopiedAt. Readers share the old one.
func (r *Resume) Copied(at time.Time) *Resume {
	changed := *r
	changed.CopiedAt = at
	return &changed
}

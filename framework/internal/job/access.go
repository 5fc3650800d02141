package job

import "path"

// Account is what a token fixes as the user of its tasks.
type Account struct {
	// Name is for tasks that Mesos itself starts, and is looked up on the agent. It may be "".
	Name string `json:"name,omitempty"`
	// IDs is UID:GID, for Docker. A name would be looked up in the image, which could make it root.
	IDs string `json:"ids"`
}

// Secret gives a task a secret's value, in a variable or in a file. The value is in no spec: it is read at each launch.
type Secret struct {
	// Source is the name that the job asked for, and File the one that its owner has under that name, within the secrets' folder.
	Source string `json:"source"`
	File   string `json:"file,omitempty"`

	Variable string `json:"variable,omitempty"`
	// Path is where the task finds the file. A relative path lies under the sandbox.
	Path string `json:"path,omitempty"`
}

// SecretsFolder is where a task of any user can be given secret files in a Docker container.
const SecretsFolder = "/run/secrets"

// InSecretsFolder reports whether the secret is a file at any depth under SecretsFolder.
func (s Secret) InSecretsFolder() bool {
	for dir := path.Dir(s.Path); len(dir) >= len(SecretsFolder); dir = path.Dir(dir) {
		if dir == SecretsFolder {
			return true
		}
	}
	return false
}

package mesos

import (
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// addAccess completes a launch with the role's privileges, account and secrets.
// A secret is read only now, so that it is fresh and stays out of the scheduler's state.
func (c *Client) addAccess(executor *mesos.ExecutorInfo, message *tfmesospb.Launch, role *job.Role) {
	for _, secret := range role.Secrets {
		value, err := c.config.Secrets.Value(secret.File, secret.Variable != "")
		if err != nil {
			message.Secrets, message.SecretProblem = nil, err.Error()
			break
		}
		message.Secrets = append(message.Secrets, &tfmesospb.Secret{Value: value, Variable: secret.Variable, Path: secret.Path})
	}
	message.NoNewPrivileges = role.Account != nil

	docker := executor.GetContainer().GetDocker()
	if docker == nil {
		if role.Account != nil {
			executor.Command.User = &role.Account.Name
		}
		return
	}
	if role.Container.Privileged {
		docker.Privileged = new(true)
	}
	if role.Account != nil {
		// Also for what Docker itself starts in the container, such as the image's HEALTHCHECK.
		docker.Parameters = append(docker.Parameters, mesos.Parameter{Key: "security-opt", Value: "no-new-privileges"})
	}
	if slices.ContainsFunc(role.Secrets, job.Secret.InSecretsFolder) {
		docker.Parameters = append(docker.Parameters, mesos.Parameter{Key: "tmpfs", Value: job.SecretsFolder + ":mode=1777,size=1m"})
	}
}

package control

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/refusal"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

// admitRequirements refuses a requirements file that the upload lacks, and gives each role that has one its owner's cache.
func (c *Control) admitRequirements(spec *job.Spec) error {
	for i := range spec.Roles {
		role := &spec.Roles[i]
		if role.Requirements == "" {
			continue
		}
		field := fmt.Sprintf("job %s: tfmesos.requirements names %s", spec.ID, diag.Quote(role.Requirements))
		if spec.Upload == "" {
			return refusal.Unsuitable.Because("%s, and the job has no upload; add --upload with the folder that has the file", field)
		}
		switch found, err := c.config.Uploads.HasFile(spec.Upload, role.Requirements); {
		case errors.Is(err, upload.ErrUnknown): // a dry run sends none
		case err != nil:
			return err
		case !found:
			return refusal.Unsuitable.Because("%s, and the upload has no such file; give its path from the top of the uploaded folder, "+
				"and see that no ignore file leaves it out", field)
		}
		owner := sha256.Sum256([]byte(spec.Owner))
		role.RequirementsCache = fmt.Sprintf("%x", owner[:16])
	}
	return nil
}

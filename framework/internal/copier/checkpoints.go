package copier

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"

	pb "github.com/tfmesos/tfmesos/proto"
)

const maxCheckpointList = 1 << 20

var inSandbox = regexp.MustCompile(`(?m)^(?:all_)?model_checkpoint_paths?: ("/[^"\n]*?/` + pb.SandboxOutput + `/([^"\n]+)")`)

// relocateCheckpoints makes the paths in TensorFlow's list of checkpoints relative. Saver and Estimator write whole ones,
// which lead nowhere from another sandbox. Spaces keep the file's size, by which the ledger knows it.
func relocateCheckpoints(file *os.File, c *change) error {
	if path.Base(c.path) != "checkpoint" || c.Size > maxCheckpointList {
		return nil
	}
	list := make([]byte, c.Size)
	if _, err := file.ReadAt(list, 0); err != nil {
		return err
	}
	for _, at := range inSandbox.FindAllSubmatchIndex(list, -1) {
		whole := list[at[2]:at[3]]
		if name, err := filepath.Rel(path.Dir(c.path), string(list[at[4]:at[5]])); err == nil && len(name)+len(`""`) <= len(whole) {
			copy(whole, fmt.Sprintf("%*s", len(whole)-len(name)-1, `"`)+name+`"`)
		}
	}
	_, err := file.WriteAt(list, 0)
	return err
}

package pull

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/tfmesos/tfmesos/proto"
)

func FuzzImageAndReply(f *testing.F) {
	f.Add("r.test:5000/a/b:1")
	f.Add("Get https://r.test/token?a=b: Bearer c")
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := parseImage(text); err == nil && parsed.repository != "" {
			require.NotEmpty(t, parsed.version, "the engine would pull every tag")
		}
		require.NotContains(t, scrub(text+"hunter2"+text, &pb.Login{Username: "ada", Password: "hunter2"}), "hunter2")
	})
}

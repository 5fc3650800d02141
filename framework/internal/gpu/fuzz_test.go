package gpu

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzAttributes gives an agent any attributes. Its inventory is packed here, or hardly one would unpack.
func FuzzAttributes(f *testing.F) {
	f.Add(`{"Version": {"Driver": "375.26"}, "Devices": [{"UUID": "GPU-a1", "Path": "/dev/nvidia0"}]}`, "GPU-a1,GPU-b2", "devices")
	f.Add("", "0,1", "gpus")
	f.Fuzz(func(t *testing.T, inventory, ids, runtime string) {
		var packed bytes.Buffer
		w := zlib.NewWriter(&packed)
		_, _ = w.Write([]byte(inventory))
		require.NoError(t, w.Close())
		for _, gpus := range []string{inventory, base64.URLEncoding.EncodeToString(packed.Bytes())} {
			host, seen := Describe(map[string]string{"gpus": gpus, "gpu_ids": ids, "gpu_runtime": runtime}, nil), map[string]bool{}
			for _, device := range host.Devices {
				require.False(t, seen[device.ID], "%q could go to two tasks", device.ID)
				require.NotRegexp(t, `^$|[,"\s]`, device.ID, "it goes into Docker's list of devices")
				seen[device.ID] = true
			}
		}
	})
}

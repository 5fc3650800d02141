package upload

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAUsersUnusedArchivesAreBounded(t *testing.T) {
	const size = maxUnusedBytes / 4
	s := open(t, t.TempDir())
	var ids []string
	for i, user := range []string{"bob", "ada", "ada", "ada", "ada", "ada"} {
		id, _ := put(t, open(t, s.dir), fmt.Sprint(i))
		require.NoError(t, os.Truncate(s.file(id), size))
		require.NoError(t, s.Keep(id, time.Unix(int64(1+i), 0)))
		s.noteSent(id, user, size)
		s.noteSent(id, user, size) // it counts once
		if ids = append(ids, id); i == 3 {
			s.noteSent(id, "bob", size)
		}
		require.NoError(t, s.Trim(user, func() map[string]bool {
			assert.Equal(t, 5, i, "only past the limit")
			return map[string]bool{ids[1]: true}
		}))
	}
	for i, stays := range []bool{true, true, false, true, true, true} {
		assert.Equal(t, stays, exists(s.dir, ids[i]+suffix), i)
	}

	id, data := put(t, s, "small")
	assert.Equal(t, sent{map[string]bool{ids[4]: true, ids[5]: true, id: true}, 2*size + int64(len(data))}, s.sent["ada"])
}

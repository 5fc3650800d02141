package simulation

import (
	"maps"
	"slices"

	"github.com/tfmesos/tfmesos/framework/internal/store"
)

// NewDisk returns an empty store in memory.
func NewDisk() store.Records { return store.Records{Meta: bucket{}, Runs: bucket{}, Tasks: bucket{}} }

// bucket is a store.Bucket in memory.
type bucket map[string][]byte

func (b bucket) Get(key []byte) []byte { return b[string(key)] }

func (b bucket) Put(key, value []byte) error {
	b[string(key)] = value
	return nil
}

func (b bucket) Delete(key []byte) error {
	delete(b, string(key))
	return nil
}

func (b bucket) ForEach(visit func(key, value []byte) error) error {
	for _, key := range slices.Sorted(maps.Keys(b)) {
		if err := visit([]byte(key), b[key]); err != nil {
			return err
		}
	}
	return nil
}

package store

import (
	"encoding/binary"
	"encoding/json"
	"iter"

	bolt "go.etcd.io/bbolt"
)

// Bucket is the part of a bbolt bucket that holding records takes.
type Bucket interface {
	Get(key []byte) []byte
	Put(key, value []byte) error
	Delete(key []byte) error
	// ForEach goes in the order of the keys.
	ForEach(visit func(key, value []byte) error) error
}

// RangeBucket is a Bucket that is too large to read whole. It must not be changed during a loop over one of its ranges.
type RangeBucket interface {
	Bucket
	// From goes up, from the key itself.
	From(key []byte) iter.Seq2[[]byte, []byte]
	// Before goes down, and leaves out the key itself.
	Before(key []byte) iter.Seq2[[]byte, []byte]
}

// boltBucket is a RangeBucket in the file.
type boltBucket struct{ *bolt.Bucket }

func (b boltBucket) From(start []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		cursor := b.Cursor()
		for key, value := cursor.Seek(start); key != nil && yield(key, value); {
			key, value = cursor.Next()
		}
	}
}

func (b boltBucket) Before(end []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		cursor := b.Cursor()
		first := cursor.Prev
		if key, _ := cursor.Seek(end); key == nil {
			first = cursor.Last
		}
		for key, value := first(); key != nil && yield(key, value); {
			key, value = cursor.Prev()
		}
	}
}

// firstKey returns nil for an empty range.
func firstKey(entries iter.Seq2[[]byte, []byte]) []byte {
	for key := range entries {
		return key
	}
	return nil
}

// get leaves the record as it is if the key is absent.
func get(bucket Bucket, key []byte, record any) error {
	if value := bucket.Get(key); value != nil {
		return json.Unmarshal(value, record)
	}
	return nil
}

func put(bucket Bucket, key []byte, record any) error {
	value, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return bucket.Put(key, value)
}

func deleteAll(bucket Bucket, keys [][]byte) error {
	for _, key := range keys {
		if err := bucket.Delete(key); err != nil {
			return err
		}
	}
	return nil
}

const seqSize = 8

func seqKey(seq uint64) []byte { return binary.BigEndian.AppendUint64(nil, seq) }

// Package sorted keeps a slice in order, with no item twice.
package sorted

import "slices"

// Insert adds the item, unless it is there.
func Insert[T any](list []T, item T, order func(a, b T) int) []T {
	if i, found := slices.BinarySearchFunc(list, item, order); !found {
		return slices.Insert(list, i, item)
	}
	return list
}

// Remove takes the item out, if it is there.
func Remove[T any](list []T, item T, order func(a, b T) int) []T {
	switch i, found := slices.BinarySearchFunc(list, item, order); {
	case !found:
		return list
	case i == 0: // the usual case, which needs no copy
		return list[1:]
	default:
		return slices.Delete(list, i, i+1)
	}
}

package setting

import "slices"

// Has reports whether a layer sets the key.
func Has[T any](layer T, key string) bool {
	return slices.ContainsFunc(Fields[T](), func(f Field[T]) bool { return f.Key == key && !f.IsZero(&layer) })
}

// Split divides a layer into two, by the keys that it sets.
func Split[T any](layer T, take func(key string) bool) (rest, taken T) {
	for _, f := range Fields[T]() {
		if !f.IsZero(&layer) && take(f.Key) {
			f.in(&taken).Set(f.in(&layer))
			f.in(&layer).SetZero()
		}
	}
	return layer, taken
}

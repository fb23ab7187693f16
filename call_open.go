package seawall

import (
	"context"
	"io"
	"reflect"
	"slices"
	"sync"
)

// A row is a result that holds its query's error until it is scanned, as *sql.Row does.
type row interface {
	Scan(...any) error
	Err() error
}

// openInterfaces are those of results that still need their call's context, such as rows, a transaction or a stream.
var openInterfaces = []reflect.Type{
	reflect.TypeFor[io.Closer](),
	reflect.TypeFor[interface{ Close() }](),
	reflect.TypeFor[interface{ Close(context.Context) error }](),
	reflect.TypeFor[interface{ Rollback() error }](),
	reflect.TypeFor[interface{ Rollback(context.Context) error }](),
	reflect.TypeFor[interface{ Scan(...any) error }](),
	reflect.TypeFor[interface{ RecvMsg(any) error }](),
}

// openDepth is how many structs, slices or maps may lie between a result and the open thing in it.
const openDepth = 3

// openTypes remembers which types of result are open. Only types are looked at, since reading a result's
// fields could race with whatever else uses it.
type openTypes struct{ known sync.Map }

// inspect reports whether a result is open, and returns the error to end its attempt with.
func inspect[T any](types *openTypes, v T, err error) (open bool, _ error) {
	t := reflect.TypeOf(v)
	if t == nil || t.Kind() <= reflect.Complex128 && t.NumMethod() == 0 || !types.isOpen(t) || isZero(new(v)) {
		return false, err
	}
	if _, isRow := any(v).(row); isRow && err == nil {
		return true, rowError(v)
	}
	return true, err
}

// rowError is a function of its own, so that only a row is moved to the heap.
func rowError[T any](v T) error { return any(v).(row).Err() }

func (o *openTypes) isOpen(t reflect.Type) bool {
	open, ok := o.known.Load(t)
	if !ok {
		open, _ = o.known.LoadOrStore(t, holdsOpen(t, openDepth))
	}
	return open.(bool)
}

func holdsOpen(t reflect.Type, depth int) bool {
	if slices.ContainsFunc(openInterfaces, t.Implements) {
		return true
	}
	switch t.Kind() {
	case reflect.Interface:
		return t.Implements(reflect.TypeFor[io.Reader]()) // a body that hides its Close
	case reflect.Pointer:
		return t.Elem().Kind() != reflect.Pointer && holdsOpen(t.Elem(), depth)
	case reflect.Slice, reflect.Array, reflect.Map:
		return depth > 0 && holdsOpen(t.Elem(), depth-1)
	case reflect.Struct:
		for field := range t.Fields() {
			if depth > 0 && holdsOpen(field.Type, depth-1) {
				return true
			}
		}
	}
	return false
}

func isZero[T any](v *T) bool { return reflect.ValueOf(v).Elem().IsZero() }

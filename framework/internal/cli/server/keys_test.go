package server

import (
	"crypto/tls"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/config"
)

// alter gives a value that is zero another.
func alter(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(1)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				alter(field)
			}
		}
	}
}

// A new setting must be given its place in keys.go, or a reload would pass over it in silence.
func TestAReloadEitherAppliesASettingOrNamesIt(t *testing.T) {
	notFromTheFile := []string{"Transient", "TakeOver", "Embedded", "Keyring", "Log", "Drops", "Description", "Logins"}
	for field := range reflect.TypeFor[app.Config]().Fields() {
		before, next := &settings{file: &config.File{}}, &settings{file: &config.File{}}
		alter(reflect.ValueOf(&next.framework).Elem().FieldByIndex(field.Index))
		if named := append(keepUntilRestart(before, next), changedKeys(before, next)...); len(named) == 0 {
			assert.Contains(t, notFromTheFile, field.Name)
		}
	}
}

func TestTheCredentialsForAnotherMasterWaitForTheRestart(t *testing.T) {
	before := &settings{framework: app.Config{Masters: []string{"https://a"}, Secret: "a", MesosTLS: &tls.Config{}}}
	next := &settings{framework: app.Config{Masters: []string{"https://b"}, Secret: "b", MesosTLS: &tls.Config{}}}
	before.framework.Policy.Private, next.framework.Policy.Private = []string{"/a"}, []string{"/b"}
	assert.Equal(t, []string{"master"}, keepUntilRestart(before, next))
	assert.Equal(t, "a", next.framework.Secret)
	assert.Same(t, before.framework.MesosTLS, next.framework.MesosTLS)
	assert.Equal(t, []string{"/a", "/b"}, next.framework.Policy.Private)
}

package trajio

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"reflect"
	"regexp"
)

// encoding/json refuses NaN and infinities, so they pass through it as
// notFinite. Only a number, never a string, can end an indented line with it.
const notFinite = -math.MaxFloat64

var notFiniteText = regexp.MustCompile(`(?m)-1\.7976931348623157e\+308(,?)$`)

// WriteJSON writes v as indented JSON, with null for a float64 that is NaN or infinite.
func WriteJSON(w io.Writer, v any) error {
	replaceNotFinite(reflect.ValueOf(&v).Elem())
	var text bytes.Buffer
	e := json.NewEncoder(&text)
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		return err
	}
	_, err := w.Write(notFiniteText.ReplaceAll(text.Bytes(), []byte("null$1")))
	return err
}

// replaceNotFinite changes v, but copies whatever v refers to first.
func replaceNotFinite(v reflect.Value) {
	replaced := func(old reflect.Value) reflect.Value {
		fresh := reflect.New(old.Type()).Elem()
		fresh.Set(old)
		replaceNotFinite(fresh)
		return fresh
	}
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := range v.NumField() {
			replaceNotFinite(v.Field(i))
		}
	case !v.CanSet() || v.IsZero():
	case kind == reflect.Float64 && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		v.SetFloat(notFinite)
	case kind == reflect.Interface:
		v.Set(replaced(v.Elem()))
	case kind == reflect.Pointer:
		v.Set(replaced(v.Elem()).Addr())
	case kind == reflect.Slice || kind == reflect.Array:
		if kind == reflect.Slice {
			v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		}
		for i := range v.Len() {
			replaceNotFinite(v.Index(i))
		}
	case kind == reflect.Map:
		fresh := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			fresh.SetMapIndex(key, replaced(value))
		}
		v.Set(fresh)
	}
}

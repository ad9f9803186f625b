// Package job holds what the command and a sweep share: settings given as text,
// shards, and a fit that lives in a run folder.
package job

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dynainfer-go/dynainfer/dynainfer"
	"github.com/dynainfer-go/dynainfer/dynainfer/equation"
)

// Setting is a flag of fit, and a key of a plan.
type Setting struct {
	Name  string
	Kind  reflect.Kind
	field string // of dynainfer.Settings
}

// Settings lists the preset, then every field of dynainfer.Settings that text
// can express.
func Settings() []Setting {
	all := []Setting{{Name: "preset", Kind: reflect.String}}
	for field := range reflect.TypeFor[dynainfer.Settings]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" && name != "" {
			all = append(all, Setting{name, field.Type.Kind(), field.Name})
		}
	}
	return append(all, Setting{"max-time", reflect.Int64, "MaxTime"})
}

// AdaptSettings names the settings that an adaptation reads.
func AdaptSettings() []string { return []string{"envs", "assign", "seed", "steps", "max-time"} }

// Parse returns the preset that values names, if any, with the other values
// laid over it. Its errors are *dynainfer.SettingError.
func Parse(values map[string]string) (dynainfer.Settings, error) {
	s, err := dynainfer.Preset(values["preset"], values["model"])
	if err != nil {
		return s, err
	}
	if kinds, more, adds := strings.Cut(values["terms"], "+"); adds {
		values = maps.Clone(values)
		values["terms"], values["more-terms"] = kinds, more
	}
	known := Settings()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch at := slices.IndexFunc(known, func(k Setting) bool { return k.Name == name }); {
		case at < 0:
			return s, &dynainfer.SettingError{Name: name, Reason: "there is no such setting"}
		case name != "preset":
			if err := set(reflect.ValueOf(&s).Elem().FieldByName(known[at].field), name, values[name]); err != nil {
				return s, &dynainfer.SettingError{Name: name, Reason: err.Error()}
			}
		}
	}
	return s, s.Validate()
}

func set(field reflect.Value, name, text string) error {
	refuse := func(wanted string) error { return fmt.Errorf("%q is not %s", text, wanted) }
	if text == "auto" && name != "seed" {
		field.SetZero()
		return nil
	}
	if field.Kind() == reflect.String {
		field.SetString(text)
		return nil
	}
	switch into := field.Addr().Interface().(type) {
	case **dynainfer.Equation:
		var err error
		if name == "equation" {
			*into, err = ReadEquation(text)
		} else {
			*into, err = equation.ParseTerms(text)
		}
		return err
	case *bool:
		var err error
		if *into, err = strconv.ParseBool(text); err != nil {
			return refuse("true or false")
		}
	case *uint64:
		var err error
		if *into, err = strconv.ParseUint(text, 10, 64); err != nil {
			return refuse("a whole number from 0 up")
		}
	case *int:
		least := 1
		if name == "hidden" {
			least = 0
		}
		n, err := strconv.Atoi(text)
		if err != nil || n < least {
			return refuse(fmt.Sprintf("auto or a whole number from %d up", least))
		}
		if *into = n; n == 0 {
			*into = dynainfer.None
		}
	case *float64:
		v, err := strconv.ParseFloat(text, 64)
		if err != nil || v < 0 {
			return refuse("a number from 0 up")
		}
		if *into = v; v == 0 && name == "clip" {
			*into = dynainfer.None
		}
	case *time.Duration:
		withUnit := text
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			withUnit += "s"
		}
		var err error
		if *into, err = time.ParseDuration(withUnit); err != nil || *into <= 0 {
			return refuse("a time such as 90, 90s or 1h30m")
		}
	}
	return nil
}

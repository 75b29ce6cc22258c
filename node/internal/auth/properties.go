package auth

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"

	"github.com/skeinmq/skein/node/internal/setting"
)

// maxFaults bounds what is said about one file, which may be the wrong file altogether.
const maxFaults = 20

// eachProperty calls visit for each entry of the properties file that the named
// setting gives, in order, and joins the errors. An empty path has no entries.
func eachProperty(name, path string, visit func(key, value string) error) error {
	if path == "" {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return setting.At(name, fmt.Errorf("%s: %w", name, err))
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
	if utf8.Valid(data) {
		loader.Encoding = properties.UTF8
	}
	file, err := loader.LoadBytes(data)
	if err != nil {
		return setting.At(name, fmt.Errorf("%s: %w; write one name=value a line", path, err))
	}
	var faults []error
	for _, key := range file.Keys() {
		value, _ := file.Get(key)
		if err := visit(key, value); err != nil && len(faults) < maxFaults {
			faults = append(faults, setting.At(name, fmt.Errorf("%s: %w", locate(path, data, key), err)))
		}
	}
	return errors.Join(faults...)
}

// locate gives "path:line" for the last entry of that key, which is the one
// that counts, or the path alone for a key that is written with escapes.
func locate(path string, data []byte, key string) string {
	where := path
	for i, line := range strings.Split(string(data), "\n") {
		rest, found := strings.CutPrefix(strings.TrimSpace(line), key)
		if found && (rest == "" || strings.ContainsAny(rest[:1], "=: \t")) {
			where = fmt.Sprintf("%s:%d", path, i+1)
		}
	}
	return where
}

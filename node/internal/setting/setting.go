// Package setting lets an error say which part of the configuration it is about,
// so that the reader of a file can give its line. It is not offered to users.
package setting

// Place names a setting of the broker, or an item of one that is a list.
type Place struct {
	Name  string // as in the file
	Index int
}

// Error is a fault of one setting. It reads as Err does.
type Error struct {
	Place Place
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// At blames the named setting for err, which may be nil.
func At(name string, err error) error { return Item(name, 0, err) }

// Item blames one item of the named list for err, which may be nil.
func Item(name string, index int, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Place{name, index}, err}
}

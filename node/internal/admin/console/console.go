// Package console holds the web console: plain ES modules under web/, served as
// they are written. The other files here only check them. It is not offered to users.
package console

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed web
var files embed.FS

// Handler serves the console's files.
func Handler() http.Handler {
	web, err := fs.Sub(files, "web")
	if err != nil {
		panic(err) // only a malformed name fails, and this one is constant
	}
	return http.FileServerFS(web)
}

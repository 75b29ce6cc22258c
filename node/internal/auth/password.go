package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/bcrypt"
)

var (
	digestKey = []byte(rand.Text())
	// hashing keeps a flood of logins from taking every core from the messages.
	hashing    = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
	bcryptHash = regexp.MustCompile(`^\$2[abxy]?\$\d\d\$`)
)

const (
	bcryptLength      = 60
	maxBcryptPassword = 72 // bcrypt ignores what follows
)

// password checks attempts against a password or its bcrypt hash.
type password struct {
	hash []byte // nil for a password given as itself
	// digest is of the right password, once that is known. It spares bcrypt to
	// a pool of connections and to the console, which logs in every second.
	digest atomic.Pointer[[]byte]
}

func newPassword(user, text string) (*password, error) {
	p := &password{}
	hash := strings.TrimSpace(strings.TrimPrefix(text, "{bcrypt}"))
	switch {
	case text == "":
		return nil, fmt.Errorf("user %q has an empty password; set one", user)
	case strings.HasPrefix(text, "ENC(") && strings.HasSuffix(text, ")"):
		return nil, fmt.Errorf("the password of user %q is encrypted with Jasypt, which Skein cannot read; replace it with a hash from `skein config hash`", user)
	case bcryptHash.MatchString(hash) || strings.HasPrefix(text, "{bcrypt}"):
		p.hash = []byte(hash)
		if _, err := bcrypt.Cost(p.hash); err != nil || len(hash) != bcryptLength {
			return nil, fmt.Errorf("the bcrypt hash of user %q is damaged; make a new one with `skein config hash`", user)
		}
	default:
		digest := digestOf(text)
		p.digest.Store(&digest)
	}
	return p, nil
}

func digestOf(text string) []byte {
	mac := hmac.New(sha256.New, digestKey)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (p *password) matches(attempt string) bool {
	digest := digestOf(attempt)
	known := func() bool {
		right := p.digest.Load()
		return right != nil && hmac.Equal(*right, digest)
	}
	if known() {
		return true
	}
	if p.hash == nil || attempt == "" || len(attempt) > maxBcryptPassword {
		return false
	}
	hashing <- struct{}{}
	defer func() { <-hashing }()
	// A login that was ahead in the line may have done the work.
	if !known() && bcrypt.CompareHashAndPassword(p.hash, []byte(attempt)) != nil {
		return false
	}
	p.digest.Store(&digest)
	return true
}

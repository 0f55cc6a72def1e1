package rooms

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/pack"
)

// A resumeToken gives its bearer one seat. Player IDs are not reused, but a
// crash can lose a join and so give its ID out again: Nonce tells the two
// joins apart.
type resumeToken struct {
	Room   string          `json:"r"`
	Player entity.PlayerID `json:"p"`
	Nonce  uint32          `json:"n"`
}

// The purposes keep one kind of token from passing for another.
const (
	forResume  = "tickhall resume"
	forTicket  = "tickhall ticket"
	forRoomKey = "tickhall room key"
	forParty   = "tickhall party"
	forSearch  = "tickhall search"
)

const macSize = 16

// A signer seals values with the key that all nodes share.
type signer []byte

// signer asks the store each time, since a cluster that has lost its store may settle on another key.
func (h *Hub) signer() signer { return h.dir.SigningKey() }

func (key signer) mac(purpose string, body []byte) []byte {
	m := hmac.New(sha256.New, key)
	m.Write(pack.AppendString(nil, purpose))
	m.Write(body)
	return m.Sum(nil)[:macSize]
}

func (key signer) seal(purpose string, v any) string {
	body, err := pack.Marshal(v)
	if err != nil {
		panic(err) // tokens and tickets hold only strings and numbers
	}
	return base64.RawURLEncoding.EncodeToString(append(key.mac(purpose, body), body...))
}

// open reports whether text was sealed for that purpose, and decodes it into v.
func (key signer) open(purpose, text string, v any) bool {
	b, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil || len(b) < macSize || !hmac.Equal(b[:macSize], key.mac(purpose, b[macSize:])) {
		return false
	}
	return pack.Unmarshal(b[macSize:], v) == nil
}

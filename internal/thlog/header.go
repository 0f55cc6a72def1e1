package thlog

import (
	"cmp"
	"encoding/json"
	"runtime"
	"slices"

	"github.com/tickhall/tickhall/entity"
	"github.com/tickhall/tickhall/internal/engine"
)

// A Header opens a segment, and holds all that its ticks depend on besides
// the game's code.
type Header struct {
	// Format is the version in the preamble that the header was read with.
	Format int `json:"-"`

	Room    string `json:"room"`
	Game    string `json:"game"`
	Version int    `json:"version"`
	// Segment counts from 1.
	Segment int    `json:"segment"`
	Cause   string `json:"cause"`
	// Tick is that of the segment's first keyframe.
	Tick entity.Tick `json:"tick"`
	// Created is when the room was, in RFC 3339.
	Created  string `json:"created,omitempty"`
	Build    string `json:"build,omitempty"`
	Platform string `json:"platform,omitempty"`
	Physics  string `json:"physics,omitempty"`
	// Engine is zero in format 1. Revision says what that means.
	Engine engine.Revision `json:"engine,omitempty"`
	// PlainIDs is the last tick that format 1 recorded. The outputs up to it have no digest in their IDs.
	PlainIDs entity.Tick `json:"plainIds,omitempty"`

	Seed        uint64          `json:"seed,string"`
	MaxEntities int             `json:"maxEntities,omitempty"`
	Gather      bool            `json:"gather,omitempty"`
	FirstID     entity.ID       `json:"firstId,omitempty"`
	Options     json.RawMessage `json:"options,omitempty"`
	Assets      []engine.Asset  `json:"assets,omitempty"`
	Schema      json.RawMessage `json:"schema"`
}

// Why a segment was started.
const (
	CauseCreate  = "create"
	CauseRoll    = "roll"    // the last one was long
	CauseBuild   = "build"   // another build resumed the room
	CauseUpgrade = "upgrade" // a newer rules version or engine revision did
	CauseRecover = "recover" // the store had lost or damaged the end of the last one
	CauseFollow  = "follow"  // this is a live stream
	CauseCut     = "cut"     // this is an excerpt of a longer log
)

// NewHeader describes the first segment of a match that has not yet stepped.
func NewHeader(room string, m engine.Match, setup engine.Setup) Header {
	h := Header{
		Room: room, Segment: 1, Cause: CauseCreate, Tick: m.Tick(),
		Seed: setup.Seed, MaxEntities: setup.MaxEntities, FirstID: setup.FirstID, Gather: setup.Gather,
	}
	h.Describe(m)
	return h
}

// Describe fills in what depends on the match's rules.
func (h *Header) Describe(m engine.Match) {
	info := m.Info()
	h.Game, h.Version, h.Schema, h.Assets = info.Name, info.Version, info.SchemaJSON, keepable(m.Assets())
	h.Options, h.Physics, h.Platform = m.Config().Options, info.Physics(), runtime.GOOS+"/"+runtime.GOARCH
	h.Engine = m.Revision()
}

// keepable returns assets without the bytes of those that would take a header past its limits.
func keepable(assets []engine.Asset) []engine.Asset {
	assets = slices.Clone(assets)
	packed, unpacked := engine.MaxPacked, engine.MaxUnpacked
	for i, a := range assets {
		if a.Packed == nil || len(a.Packed) > packed || len(a.Data) > unpacked {
			assets[i].Packed = nil
			continue
		}
		packed, unpacked = packed-len(a.Packed), unpacked-len(a.Data)
	}
	return assets
}

// HideAssets leaves only the names and hashes of the assets that are not public. It does not change
// other copies of h.
func (h *Header) HideAssets() {
	h.Assets = slices.Clone(h.Assets)
	for i, a := range h.Assets {
		if !a.Public {
			h.Assets[i].Packed = nil
		}
	}
}

// Revision is the engine revision that computed the segment's steps.
func (h *Header) Revision() engine.Revision { return cmp.Or(h.Engine, engine.Revision1) }

// Setup is the reverse of NewHeader, under rules of the same or a later version.
func (h *Header) Setup(rules engine.Rules) (engine.Setup, error) {
	config, err := rules.LoadConfig(h.Options)
	return engine.Setup{
		Seed: h.Seed, Config: config, MaxEntities: h.MaxEntities, Gather: h.Gather, Revision: h.Revision(), FirstTick: h.Tick, FirstID: h.FirstID,
		Assets: h.Assets, NewAssets: rules.Info().Version != h.Version,
	}, err
}

// Append appends the preamble and the header's record.
func (h *Header) Append(b []byte) []byte {
	payload, err := json.Marshal(h)
	if err != nil {
		panic(err) // The raw fields were encoded by the engine, or checked by a Reader.
	}
	return AppendRecord(b, KindHeader, payload)
}

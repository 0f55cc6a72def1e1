package schema

// Overwrite makes the entity at dst the same as the one at src, teleport marks included.
func (l *Layout) Overwrite(dst, src Mem) {
	for _, r := range l.runs {
		copy(r.bytes(dst), r.bytes(src))
	}
	for i := range l.texts {
		c := Cell{offset: l.texts[i].offset}
		c.SetText(dst, c.Text(src))
	}
	for _, motion := range l.motions {
		*dst.flag(motion + teleportedOffset) = *src.flag(motion + teleportedOffset)
	}
}

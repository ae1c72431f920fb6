package provider

// reference reads an id, or an object that has one under the given key, and reports whether there was one.
func (p *parser) reference(key string) (found bool) {
	if p.peek() == '"' {
		return p.refer(p.word())
	}
	for more := p.enter('{'); more; more = p.more('}') {
		if string(p.key()) == key {
			found = p.refer(p.word()) || found
		} else {
			p.skip()
		}
	}
	return found
}

func (p *parser) refer(id []byte) bool {
	if len(id) > 0 {
		p.keepRef(label(id))
	}
	return len(id) > 0
}

// keepRef always keeps the newest reference, whose origin is the likeliest to be remembered.
func (p *parser) keepRef(ref string) {
	p.r.Refs = append(p.r.Refs[:min(len(p.r.Refs), maxRefs-1)], ref)
}

// ids reads one id or a list of them. An object that names state may stand for each.
func (p *parser) ids() {
	p.each(func() {
		if p.peek() == '"' {
			p.refer(p.word())
		} else {
			p.state()
		}
	})
}

// state reads a tool's settings for what they name at the provider, and returns where their type says that it runs.
func (p *parser) state() (runs site) {
	for more := p.enter('{'); more; more = p.more('}') {
		switch string(p.key()) {
		case "id", "container_id", "file_id", "file_ids", "skills", "fileSearchStoreNames", "file_search_store_names":
			p.ids()
		case "type":
			runs |= siteOf(p.word(), "local")
		case "skill_id":
			if id := p.word(); hasPrefix(id, "skill") { // the provider's own, such as pptx, are on every account
				p.refer(id)
			}
		default:
			p.skip()
		}
	}
	return runs
}

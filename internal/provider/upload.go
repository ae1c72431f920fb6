package provider

import (
	"net/http"
	"strings"

	"sluice/domain"
)

// UploadPath comes before the version where Gemini takes a file as the whole body.
const UploadPath = "/upload"

func (e Endpoint) uploads() bool {
	return e.API == domain.GeminiAPI && strings.HasPrefix(e.Path, UploadPath)
}

// StartedUpload returns the reference of the upload that an answer's headers open, if they do.
func StartedUpload(h http.Header) []string {
	_, query, _ := strings.Cut(first(h, "X-Goog-Upload-Url"), "?")
	return uploadRefs(query)
}

// uploadRefs keeps only a digest: whoever has an upload's id can write to it.
func uploadRefs(query string) []string {
	if id, _ := cutParameter(query, "upload_id"); id != "" {
		return []string{digest([]byte(id))}
	}
	return nil
}

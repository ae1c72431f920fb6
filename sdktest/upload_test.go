package sdktest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"google.golang.org/genai"
)

// fileService takes resumable uploads, each with one credential. Its upload URLs echo that, as Google's can.
type fileService struct {
	mu       sync.Mutex
	openedBy []string
	received int64
}

func (f *fileService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key, command := r.Header.Get("X-Goog-Api-Key"), r.Header.Get("X-Goog-Upload-Command")
	n, _ := io.Copy(io.Discard, r.Body)
	w.Header().Set("X-Goog-Upload-Status", "active")
	switch {
	case !strings.HasPrefix(r.URL.Path, "/upload/v1") || r.URL.Query().Has("key"):
		http.Error(w, "wrong address: "+r.URL.String(), http.StatusBadRequest)
	case command == "start":
		f.openedBy = append(f.openedBy, key)
		w.Header().Set("X-Goog-Upload-Url", fmt.Sprintf("http://%s%s?key=%s&upload_id=%d", r.Host, r.URL.Path, key, len(f.openedBy)))
	case r.URL.Query().Get("upload_id") != fmt.Sprint(len(f.openedBy)) || key != f.openedBy[len(f.openedBy)-1]:
		http.Error(w, "another credential's upload", http.StatusBadRequest)
	default:
		if f.received += n; strings.Contains(command, "finalize") {
			w.Header().Set("X-Goog-Upload-Status", "final")
			fmt.Fprintf(w, `{"file":{"name":"files/f","sizeBytes":"%d"}}`, f.received)
			f.received = 0
		}
	}
}

func TestGeminiUploadsAFile(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(&fileService{})
	t.Cleanup(service.Close)
	url := startSluice(t, fmt.Sprintf("{name: main, provider: gemini, base_url: %q, credentials: [%s-1, %[2]s-2], allow_unmetered: true}", service.URL, credential), "")
	files := geminiSDK{}.client(t.Context(), newEndpoint(url+"/gemini", appKey, "")).Files
	for _, size := range []int64{5, 8<<20 + 1} { // the SDK sends 8 MiB at a time
		file, err := files.Upload(t.Context(), bytes.NewReader(make([]byte, size)), &genai.UploadFileConfig{MIMEType: "text/plain"})
		must(t, err)
		if *file.SizeBytes != size {
			t.Errorf("%d of %d bytes arrived", *file.SizeBytes, size)
		}
	}

	start, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/gemini/upload/v1beta/files?key="+appKey, nil)
	must(t, err)
	start.Header.Set("X-Goog-Upload-Command", "start")
	opened, err := http.DefaultClient.Do(start)
	must(t, err)
	defer opened.Body.Close()
	if address := opened.Header.Get("X-Goog-Upload-Url"); address == "" || strings.Contains(address, credential) {
		t.Errorf("the upload URL is %q", address)
	}
}

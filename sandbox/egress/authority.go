package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

const (
	maxLeaves = 1024
	// javaStorePassword guards nothing: the store holds one public certificate.
	javaStorePassword = "changeit"
)

// Certificates are valid for a century, so that a job may run with its clock moved.
var (
	validFrom  = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
	validUntil = validFrom.AddDate(100, 0, 0)
)

// authority signs a certificate for each host that a sandbox asks for.
type authority struct {
	root      tls.Certificate
	pem       []byte
	javaStore []byte
	leafKey   *ecdsa.PrivateKey

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

func loadAuthority(path string) (*authority, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = createAuthority(path)
		if err == nil {
			content, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return nil, err
	}
	a := &authority{leaves: map[string]*tls.Certificate{}}
	a.root, err = tls.X509KeyPair(content, content)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged, so remove it: %w", path, err)
	}
	a.pem = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Leaf.Raw})
	// Java 8 reads only the legacy encoding.
	a.javaStore, err = pkcs12.LegacyDES.WithIterations(1).EncodeTrustStore([]*x509.Certificate{a.root.Leaf}, javaStorePassword)
	if err != nil {
		return nil, err
	}
	a.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return a, err
}

// createAuthority links a finished file into place, so processes that race agree on one.
func createAuthority(path string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Pipeproof sandbox authority"}, NotBefore: validFrom, NotAfter: validUntil,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	secret, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "authority-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	err = errors.Join(
		pem.Encode(file, &pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.Encode(file, &pem.Block{Type: "PRIVATE KEY", Bytes: secret}),
		file.Sync(), file.Close(),
	)
	if err == nil {
		err = os.Link(file.Name(), path)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (a *authority) leaf(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cert := a.leaves[host]; cert != nil {
		return cert, nil
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Pipeproof egress"}, NotBefore: validFrom, NotAfter: validUntil,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.root.Leaf, a.leafKey.Public(), a.root.PrivateKey)
	if err != nil {
		return nil, err
	}
	if len(a.leaves) >= maxLeaves {
		clear(a.leaves)
	}
	a.leaves[host] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}
	return a.leaves[host], nil
}

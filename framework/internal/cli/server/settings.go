package server

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tfmesos/tfmesos/framework/internal/app"
	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/cli/cmdutil"
	"github.com/tfmesos/tfmesos/framework/internal/cli/target"
	"github.com/tfmesos/tfmesos/framework/internal/config"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

// settings are what serve's flags, its variables and the config file say together, with the credentials that they name.
type settings struct {
	file      *config.File
	framework app.Config
	listen    string
	// token is the operator's, or "".
	token             string
	certFile, keyFile string
	tls               *tls.Config // nil for plain HTTP
	// apiCert and mesosCert are the certificates as they were read.
	apiCert, mesosCert []byte
	warnings           []string
}

// serveFlags is all that stays the same from one reading of the config file to the next.
type serveFlags struct {
	cmd       *cobra.Command
	framework *target.Flags
	keepFor   string
	keepRuns  int
	takeOver  bool
	log       serverLog
	// envToken has been taken out of the environment, which tasks on the embedded cluster inherit.
	envToken string
}

// resolve reads and checks all that a config file leads to, and puts none of it in force. A flag beats the file.
func (f *serveFlags) resolve(file *config.File) (s settings, err error) {
	if err := cmdutil.CheckRead(file); err != nil {
		return s, err
	}
	s = settings{file: file, listen: cmdutil.FlagOr(f.cmd, "listen", file.Listen), token: f.envToken}
	if s.framework, err = f.framework.Resolve(file); err != nil {
		return s, err
	}
	own := &s.framework
	if own.Retention, err = retention(f.cmd, file, f.keepFor, f.keepRuns); err != nil {
		return s, err
	}
	own.DataDir, own.Log, own.TakeOver = cmdutil.FlagOr(f.cmd, "data", file.Data), f.log.Logger, f.takeOver
	own.Results, own.Audit = file.Artifacts.Limits, *cmp.Or(file.Audit, &audit.DefaultRetention)
	if err := placeArtifacts(own, cmdutil.FlagOr(f.cmd, "artifacts", file.Artifacts.Dir)); err != nil {
		return s, err
	}
	if own.Webhooks, s.warnings, err = file.Receivers(); err != nil {
		return s, err
	}
	if s.token == "" {
		if s.token, err = cmdutil.ReadToken(file); err != nil {
			return s, err
		}
	}
	if err := f.loadCertificate(&s); err != nil {
		return s, err
	}
	s.noteCertificates()
	return s, nil
}

func (f *serveFlags) loadCertificate(s *settings) (err error) {
	s.certFile, s.keyFile = cmdutil.FlagOr(f.cmd, "tls-cert", s.file.TLSCert), cmdutil.FlagOr(f.cmd, "tls-key", s.file.TLSKey)
	switch {
	case (s.certFile == "") != (s.keyFile == ""):
		err = errors.New("--tls-cert and --tls-key (tlsCert and tlsKey in the config file) go together")
	case s.certFile != "":
		s.framework.Policy.Private = append(s.framework.Policy.Private, s.keyFile)
		s.tls, err = auth.ServerTLS(s.certFile, s.keyFile, func(err error) { f.log.Errorf("keeping the old certificate: %v", err) })
	}
	switch {
	case err != nil && s.file.TLSCert != "" && s.certFile == s.file.TLSCert:
		return fmt.Errorf("%s: %w", s.file.Where("tlsCert"), err)
	case err != nil && s.file.TLSKey != "" && s.keyFile == s.file.TLSKey:
		return fmt.Errorf("%s: %w", s.file.Where("tlsKey"), err)
	}
	return err
}

// placeArtifacts checks --artifacts, which may be "", and puts the default output root there.
func placeArtifacts(own *app.Config, dir string) (err error) {
	if config.IsAddress(dir) {
		return fmt.Errorf("--artifacts is an address; %s", config.ArtifactsFix)
	}
	own.OutputRoot = cmp.Or(own.OutputRoot, filepath.Join(cmp.Or(dir, own.DataDir), "output"))
	if dir != "" {
		own.Artifacts, err = filepath.Abs(dir)
		own.Policy.Private = append(own.Policy.Private, filepath.Join(own.Artifacts, "uploads"), filepath.Join(own.Artifacts, "output"))
	}
	return err
}

// retention checks --keep-for and --keep-runs. A flag that was given beats the config file.
func retention(cmd *cobra.Command, file *config.File, keepFor string, keepRuns int) (job.Retention, error) {
	age, ok := config.ParseAge(keepFor)
	switch {
	case !ok:
		return job.Retention{}, fmt.Errorf("--keep-for is %q; %s", keepFor, config.AgeFix)
	case keepRuns < 0:
		return job.Retention{}, fmt.Errorf("--keep-runs is %d; give a number such as 10000, or 0 for no limit", keepRuns)
	}
	return job.Retention{For: cmdutil.ValueOr(cmd, "keep-for", age, file.KeepFor), Runs: cmdutil.ValueOr(cmd, "keep-runs", keepRuns, file.KeepRuns)}, nil
}

// certificate returns the one that the API shows, or nil.
func (s *settings) certificate() *x509.Certificate {
	if s.tls == nil {
		return nil
	}
	pair, _ := s.tls.GetCertificate(nil) // it falls back on the last good one
	return pair.Leaf
}

// noteCertificates keeps those that have just been read, by which a reload tells a renewal.
func (s *settings) noteCertificates() {
	if leaf := s.certificate(); leaf != nil {
		s.apiCert = leaf.Raw
	}
	if security := s.framework.MesosTLS; security != nil && security.GetClientCertificate != nil {
		pair, _ := security.GetClientCertificate(nil) // as above
		s.mesosCert = pair.Certificate[0]
	}
}

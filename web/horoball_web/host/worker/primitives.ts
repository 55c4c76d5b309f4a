/** The SDK's three cryptographic primitives, from noble. WebCrypto would do, but the SDK cannot await it everywhere. */

import { ctr, gcm } from "@noble/ciphers/aes.js";
import { ed25519, x25519 } from "@noble/curves/ed25519.js";
import { expand, extract } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";

const EMPTY = new Uint8Array();
const BASE_MODE = Uint8Array.of(0);
const VERSION = utf8ToBytes("HPKE-v1");
/** RFC 9180's ids of DHKEM(X25519, HKDF-SHA256), and of that with HKDF-SHA256 and AES-128-GCM. */
const KEM = concatBytes(utf8ToBytes("KEM"), Uint8Array.of(0, 0x20));
const SUITE = concatBytes(utf8ToBytes("HPKE"), Uint8Array.of(0, 0x20, 0, 1, 0, 1));

/** Give the first bytes of AES-CTR's key stream. */
export function aesCtr(key: Uint8Array, counter: Uint8Array, size: number): Uint8Array {
  return ctr(key, counter).encrypt(new Uint8Array(size));
}

/** Seal one message in HPKE's base mode (RFC 9180, sections 4.1 and 5.1). Gives nothing if the key is unusable. */
export function hpkeSeal(publicKey: Uint8Array, info: Uint8Array, plaintext: Uint8Array): Uint8Array | undefined {
  const ephemeral = x25519.keygen();
  let agreed: Uint8Array;
  try {
    agreed = x25519.getSharedSecret(ephemeral.secretKey, publicKey);
  } catch {
    return undefined;
  }
  const bothKeys = concatBytes(ephemeral.publicKey, publicKey);
  const shared = labeledExpand(KEM, labeledExtract(KEM, EMPTY, "eae_prk", agreed), "shared_secret", bothKeys, 32);
  const context = concatBytes(
    BASE_MODE,
    labeledExtract(SUITE, EMPTY, "psk_id_hash", EMPTY),
    labeledExtract(SUITE, EMPTY, "info_hash", info),
  );
  const secret = labeledExtract(SUITE, shared, "secret", EMPTY);
  const key = labeledExpand(SUITE, secret, "key", context, 16);
  const nonce = labeledExpand(SUITE, secret, "base_nonce", context, 12);
  return concatBytes(ephemeral.publicKey, gcm(key, nonce).encrypt(plaintext));
}

/** Tell whether an Ed25519 signature is valid, by RFC 8032's strict rules. */
export function ed25519Verify(publicKey: Uint8Array, message: Uint8Array, signature: Uint8Array): boolean {
  try {
    return ed25519.verify(signature, message, publicKey, { zip215: false });
  } catch {
    return false;
  }
}

function labeledExtract(suite: Uint8Array, salt: Uint8Array, label: string, material: Uint8Array): Uint8Array {
  return extract(sha256, concatBytes(VERSION, suite, utf8ToBytes(label), material), salt);
}

function labeledExpand(suite: Uint8Array, key: Uint8Array, label: string, info: Uint8Array, size: number): Uint8Array {
  return expand(sha256, key, concatBytes(Uint8Array.of(0, size), VERSION, suite, utf8ToBytes(label), info), size);
}

// The reverse of packing.py.

const GAP = 65535;

export function bytes(text) {
  const raw = atob(text);
  const result = new Uint8Array(raw.length);
  for (let i = 0; i < raw.length; i++) result[i] = raw.charCodeAt(i);
  return result;
}

export const floats = (text) => new Float32Array(bytes(text).buffer);

export const curve = ({ low, step, steps }) =>
  Float64Array.from(new Uint16Array(bytes(steps).buffer), (count) => (count === GAP ? NaN : low + count * step));

export interface S3Object {
  readonly bucket: string;
  readonly key: string;
}

export function s3ObjectAt(place: string): S3Object | undefined {
  const [, bucket, key] = /^s3:\/\/([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])\/(.+)$/.exec(place) ?? [];
  return bucket && key ? { bucket, key } : undefined;
}

const S3_PLACE = /^s3:\/\/([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:\/(.*))?$/;
const URL_LIKE = /^([a-z][a-z0-9+.-]+:\/|s3:|arn:)/i;

export const ARCHIVE_PLACES = 'a folder, s3://bucket/prefix or none';

export function isArchivePlace(place: string): boolean {
  return placeInS3(place) !== undefined || !(place.trim() === '' || URL_LIKE.test(place));
}

export function placeInS3(place: string): { bucket: string; prefix: string | undefined } | undefined {
  const [, bucket, prefix] = S3_PLACE.exec(place) ?? [];
  return bucket && !/(^|\/)\.\.?(\/|$)/.test(prefix ?? '') ? { bucket, prefix } : undefined;
}
